#include "backend/gpu/tuning/cache.hpp"
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base/text.hpp"

namespace minnow::impl::gpu {

namespace {

std::string nameOf(const DeviceInfo& owner) { return owner.api + owner.name; }

std::string hashOf(const DeviceInfo& owner, std::string_view key) {
    const std::string name = nameOf(owner);
    const XXH128_hash_t hash = XXH3_128bits_withSeed(key.data(), key.size(), XXH3_64bits(name.data(), name.size()));
    return {reinterpret_cast<const char*>(&hash), sizeof hash};
}

}  // namespace

void Cache::addPrecompiled(const Programs& programs) {
    const std::scoped_lock lock(mutex_);
    programs_.insert(programs.begin(), programs.end());
}

std::string Cache::keyOf(std::string_view text) {
    const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
    return formatted("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string> Cache::peek(const DeviceInfo& owner, std::string_view key) {
    const std::string hash = hashOf(owner, key);
    const std::scoped_lock lock(mutex_);
    if (const auto at = &owner == &kAnyDevice && !programs_.empty() ? programs_.find(keyOf(key)) : programs_.end();
        at != programs_.end())
        return std::string(at->second->data<char>(), at->second->bytes());
    const auto found = entries_.find(hash);
    if (found == entries_.end() || found->second.driver != owner.driver) return std::nullopt;
    return found->second.data;
}

std::optional<std::string> Cache::find(const DeviceInfo& owner, std::string_view key, bool isNeeded) {
    std::optional<std::string> data = peek(owner, key);
    if (data || isNeeded) ++(data ? hits_ : misses_);
    return data;
}

void Cache::put(const DeviceInfo& owner, std::string_view key, std::string_view data) {
    const std::scoped_lock lock(mutex_);
    Entry& entry = entries_[hashOf(owner, key)];
    const bool differs = entry.driver != owner.driver || entry.data != data;
    isDirty_ = isDirty_ || differs;
    entry = {nameOf(owner), owner.driver, std::string(data), entry.isNew || differs};
    drivers_[entry.device] = owner.driver;
}

}  // namespace minnow::impl::gpu
