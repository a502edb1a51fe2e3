// The in-memory cache of autotuning results and compiled GPU programs, keyed by device and driver. The autotuner and
// the two APIs read and fill it, and runtime/cache_file.hpp loads and saves it.

#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "backend/gpu/device.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::gpu {

/// A thread-safe map from a device and a key to bytes that were slow to produce.
class Cache {
public:
    /// The owner of entries that are valid on every device, such as SPIR-V.
    static inline const DeviceInfo kAnyDevice{};

    /// Returns the entry, unless it is absent or another driver version wrote it. Success counts as a hit, and failure
    /// as a miss if `isNeeded`.
    std::optional<std::string> find(const DeviceInfo& owner, std::string_view key, bool isNeeded = true);
    /// Returns what find() does, without counting a hit or a miss.
    std::optional<std::string> peek(const DeviceInfo& owner, std::string_view key);
    void put(const DeviceInfo& owner, std::string_view key, std::string_view data);

    /// Makes a model's precompiled programs available under kAnyDevice. They are never saved with the cache.
    void addPrecompiled(const Programs& programs);
    /// Returns the key under which Programs store the program for this source text.
    static std::string keyOf(std::string_view text);
    /// Counts a program that a build with no shader compiler needed and did not find.
    void countMissingProgram() { ++missingPrograms_; }
    int64_t missingPrograms() const { return missingPrograms_; }

    int64_t hits() const { return hits_; }
    int64_t misses() const { return misses_; }

protected:
    struct Entry {
        std::string device;
        std::string driver;
        std::string data;
        bool isNew = false;  ///< The entry was put since the last save, so the file's does not replace it.
    };

    std::mutex mutex_;

    std::map<std::string, Entry> entries_;
    std::map<std::string, std::string> drivers_;  ///< The current driver of each device that has put an entry.
    Programs programs_;
    bool isDirty_ = false;  ///< An entry has changed since the last save.
    std::atomic<int64_t> hits_ = 0;
    std::atomic<int64_t> misses_ = 0;
    std::atomic<int64_t> missingPrograms_ = 0;
};

}  // namespace minnow::impl::gpu
