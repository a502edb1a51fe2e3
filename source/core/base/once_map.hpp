// A thread-safe map that creates each value on first use. It holds what sessions share and is costly to make, such as
// open devices and loaded graphs.

#pragma once

#include <map>
#include <mutex>
#include <optional>

namespace minnow::impl {

/// Creates each value once, and then shares it among all threads. Values of different keys are created in parallel.
template <class Key, class Value>
class OnceMap {
public:
    /// Returns the value under `key`, and calls `make` to create it if there is none. If `make` throws, the next call
    /// tries again.
    template <class Make>
    const Value& get(const Key& key, Make make) {
        Entry& found = entry(key);
        const std::scoped_lock lock(found.mutex);
        if (!found.value) found.value.emplace(make());
        return *found.value;
    }

    template <class Visit>
    void forEach(Visit visit) {
        const std::scoped_lock lock(mutex_);
        for (auto& [key, found] : entries_) {
            const std::scoped_lock own(found.mutex);
            if (found.value) visit(*found.value);
        }
    }

private:
    struct Entry {
        std::mutex mutex;
        std::optional<Value> value;
    };

    Entry& entry(const Key& key) {
        const std::scoped_lock lock(mutex_);
        return entries_[key];
    }

    std::mutex mutex_;
    std::map<Key, Entry> entries_;
};

}  // namespace minnow::impl
