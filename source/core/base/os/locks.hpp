// Advisory file locks (flock). Processes that share a cache file use them to serialize their writes, and to tell a live
// crash marker from one that a dead process left.

#pragma once

#include <optional>
#include <string>

namespace minnow::impl {

/// An open file that can be locked. A symbolic link is not followed. The lock ends with the object.
class LockFile {
public:
    enum class Lock : uint8_t { Shared, Exclusive, TryExclusive };

    LockFile(const std::string& path, bool creates);
    LockFile(const LockFile&) = delete;
    LockFile& operator=(const LockFile&) = delete;
    ~LockFile();

    /// Replaces the lock that is held. Returns false if the file did not open, or if TryExclusive finds it locked.
    bool lock(Lock kind) const;
    /// Returns whether the path still leads to this file, which another process may have removed or replaced.
    bool isAt(const std::string& path) const;
    /// Returns up to `count` bytes from the start, or nothing if this is not a regular file.
    std::optional<std::string> head(size_t count) const;
    void append(std::string_view text) const;

private:
    int descriptor_;
};

}  // namespace minnow::impl
