#include "backend/gpu/cache.hpp"
#define XXH_INLINE_ALL
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <filesystem>

#include "cache_generated.h"
#include "core/base/error.hpp"
#include "core/format/bytes.hpp"
#include "core/format/header.hpp"
#include "core/format/output_path.hpp"

namespace minnow::impl::gpu {

namespace {

constexpr std::string_view kMagic = "MNWCACHE";
constexpr size_t kHeaderBytes = 16;

std::string version() { return formatted("{} {}", MINNOW_VERSION, sizeof(void*)); }

std::string headerFor(std::string_view body) {
    const XXH64_hash_t checksum = XXH3_64bits(body.data(), body.size());
    return std::string(kMagic).append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
}

/// A file that is cut off or damaged is still a cache if it starts as one does. Any other is the user's own.
bool isForeign(std::string_view file) { return !kMagic.starts_with(file.substr(0, kMagic.size())); }

bool isModel(const std::string& path, std::string_view file) {
    const char* extension = path.c_str() + std::min(path.rfind('.'), path.size());
    return file.starts_with({FileHeader::kMagic.data(), FileHeader::kMagic.size()}) ||
           std::ranges::any_of(std::array{".onnx", ".tflite", ".mnn"},
                               [&](const char* one) { return strcasecmp(extension, one) == 0; });
}

/// Keeps other writers of a cache waiting while it lives. It locks the cache file itself, which it creates if need be.
class WriteLock {
public:
    explicit WriteLock(const std::string& path) {
        // The writer before us may have renamed a new file over the one that we waited for.
        struct stat locked{};
        struct stat current{};
        do {
            file_.reset(std::fopen(path.c_str(), "abe"));
            if (!file_) fail(Fault::Io, "cannot write \"{}\": {}", path, std::generic_category().message(errno));
            while (flock(fileno(file_.get()), LOCK_EX) != 0 && errno == EINTR) {
            }
        } while (fstat(fileno(file_.get()), &locked) == 0 && stat(path.c_str(), &current) == 0 &&
                 locked.st_ino != current.st_ino);
    }
    WriteLock(const WriteLock&) = delete;
    WriteLock& operator=(const WriteLock&) = delete;
    // Closing alone would leave the lock to a child that was forked meanwhile.
    ~WriteLock() { flock(fileno(file_.get()), LOCK_UN); }

private:
    std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
};

std::string nameOf(const DeviceInfo& owner) { return owner.api + owner.name; }

std::string hashOf(const DeviceInfo& owner, std::string_view key) {
    const std::string name = nameOf(owner);
    const XXH128_hash_t hash = XXH3_128bits_withSeed(key.data(), key.size(), XXH3_64bits(name.data(), name.size()));
    return {reinterpret_cast<const char*>(&hash), sizeof hash};
}

}  // namespace

void Cache::open(const std::string& path) {
    if (path.empty()) fail(Fault::InvalidArgument, "the cache file has no name");
    const std::scoped_lock lock(mutex_);
    if (path == path_) return;
    const bool hadEntries = !entries_.empty();
    hasNews_ = !merge(path) || hadEntries;
    path_ = path;
}

bool Cache::merge(const std::string& path) {
    if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return false;
    const Bytes file = Bytes::map(path);
    if (isForeign(file.text()) && isModel(path, file.text()))
        fail(Fault::InvalidArgument, "\"{}\" is a model, not a cache", path);
    const std::string_view body = file.text().substr(std::min(file.size, kHeaderBytes));
    if (!file.text().starts_with(headerFor(body)) || body.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return false;
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(body.data()), body.size());
    if (!schema::VerifyCacheBuffer(verifier) || schema::GetCache(body.data())->version()->str() != version())
        return false;
    for (const schema::CacheEntry* entry : *schema::GetCache(body.data())->entries()) {
        Entry& ours = entries_[entry->key()->str()];
        if (!ours.isNew) ours = {entry->device()->str(), entry->driver()->str(), entry->data()->str()};
    }
    return true;
}

void Cache::save() {
    const std::scoped_lock lock(mutex_);
    if (path_.empty()) fail(Fault::InvalidArgument, "no cache file is set");
    if (!hasNews_) return;
    if (std::error_code ignored; std::filesystem::exists(path_, ignored) && isForeign(Bytes::map(path_).text()))
        fail(Fault::InvalidArgument, "\"{}\" is not a cache, and is left as it is", path_);
    expectWritable(path_);
    const WriteLock writing(path_);
    merge(path_);
    flatbuffers::FlatBufferBuilder builder;
    std::vector<flatbuffers::Offset<schema::CacheEntry>> entries;
    for (const auto& [key, entry] : entries_) {
        if (drivers_.contains(entry.device) && drivers_[entry.device] != entry.driver) continue;
        entries.push_back(
            schema::CreateCacheEntry(builder, builder.CreateString(key), builder.CreateSharedString(entry.device),
                                     builder.CreateSharedString(entry.driver), builder.CreateString(entry.data)));
    }
    builder.Finish(schema::CreateCacheDirect(builder, version().c_str(), &entries));
    const std::string_view body(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
    writeFile(path_, headerFor(body).append(body));
    for (auto& [key, entry] : entries_) entry.isNew = false;
    hasNews_ = false;
}

void Cache::lend(const Programs& programs) {
    const std::scoped_lock lock(mutex_);
    lent_.insert(programs.begin(), programs.end());
}

std::string Cache::keyOf(std::string_view text) {
    const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
    return formatted("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string Cache::pathFor(const DeviceInfo& owner, std::string_view suffix) {
    const std::string identity = nameOf(owner) + owner.driver;
    const std::scoped_lock lock(mutex_);
    if (path_.empty()) return "";
    return formatted("{}.{}-{:08x}.{}", path_, owner.api, XXH32(identity.data(), identity.size(), 0), suffix);
}

std::optional<std::string> Cache::peek(const DeviceInfo& owner, std::string_view key) {
    const std::string hash = hashOf(owner, key);
    const std::scoped_lock lock(mutex_);
    if (const auto lent = &owner == &kAnyDevice && !lent_.empty() ? lent_.find(keyOf(key)) : lent_.end();
        lent != lent_.end())
        return std::string(lent->second->data<char>(), lent->second->bytes());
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
    hasNews_ = hasNews_ || differs;
    entry = {nameOf(owner), owner.driver, std::string(data), entry.isNew || differs};
    drivers_[entry.device] = owner.driver;
}

}  // namespace minnow::impl::gpu
