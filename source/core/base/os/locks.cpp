#include "core/base/os/locks.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>

namespace minnow::impl {

LockFile::LockFile(const std::string& path, bool creates)
    : descriptor_(open(path.c_str(),
                       (creates ? O_RDWR | O_CREAT | O_APPEND : O_RDONLY) | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                       0666)) {}

// The explicit unlock matters: after a mere close, a child that was forked meanwhile would still hold the lock.
LockFile::~LockFile() {
    flock(descriptor_, LOCK_UN);
    if (descriptor_ >= 0) close(descriptor_);
}

bool LockFile::lock(Lock kind) const {
    constexpr int kOperations[] = {LOCK_SH, LOCK_EX, LOCK_EX | LOCK_NB};
    while (descriptor_ >= 0 && flock(descriptor_, kOperations[static_cast<int>(kind)]) != 0) {
        if (errno != EINTR) return false;
    }
    return descriptor_ >= 0;
}

bool LockFile::isAt(const std::string& path) const {
    struct stat ours{}, named{};
    return fstat(descriptor_, &ours) == 0 && stat(path.c_str(), &named) == 0 && ours.st_ino == named.st_ino;
}

std::optional<std::string> LockFile::head(size_t count) const {
    if (struct stat status{}; fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    std::string text(count, '\0');
    return text.erase(std::max<ssize_t>(pread(descriptor_, text.data(), count, 0), 0));
}

void LockFile::append(std::string_view text) const { std::ignore = write(descriptor_, text.data(), text.size()); }

}  // namespace minnow::impl
