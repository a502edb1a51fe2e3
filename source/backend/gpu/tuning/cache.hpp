#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "backend/gpu/device.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::gpu {

/// What is slow to make and worth keeping: tuning results and compiled programs. Any thread may use it.
class Cache {
public:
    /// The owner of what serves any device.
    static inline const DeviceInfo kAnyDevice{};

    /// What another driver left is not found. It counts as a hit, or if `isNeeded` as a miss.
    std::optional<std::string> find(const DeviceInfo& owner, std::string_view key, bool isNeeded = true);
    /// The same, but it does not count.
    std::optional<std::string> peek(const DeviceInfo& owner, std::string_view key);
    void put(const DeviceInfo& owner, std::string_view key, std::string_view data);

    /// find() gives these too, for any device. They are not saved.
    void lend(const Programs& programs);
    /// What a text is among Programs.
    static std::string keyOf(std::string_view text);
    void countLackingProgram() { ++lacks_; }
    int64_t lacks() const { return lacks_; }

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
    std::map<std::string, std::string> drivers_;  ///< Of the devices in use.
    Programs lent_;
    bool hasNews_ = false;
    std::atomic<int64_t> hits_ = 0;
    std::atomic<int64_t> misses_ = 0;
    std::atomic<int64_t> lacks_ = 0;
};

}  // namespace minnow::impl::gpu
