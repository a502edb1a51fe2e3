// Detects that a GPU driver has crashed a process, so that the backend `auto` avoids that driver from then on. The
// marker is a locked file beside the cache.

#pragma once

#include <cstdio>

#include "core/base/os/locks.hpp"

namespace minnow::impl {

/// A file that exists, and is locked, while a driver compiles and tunes. One that exists and is not locked was left by
/// a process that died. The marker does nothing if the path is empty, cannot be written, or holds any other file.
class CrashMarker {
public:
    // The file stays empty until it is locked, so that no other process takes it for one that was left.
    explicit CrashMarker(std::string path) : path_(std::move(path)), file_(path_, true) {
        const std::optional<std::string> head = file_.head(kText.size());
        isHeld_ = (head == "" || head == kText) && file_.lock(LockFile::Lock::Shared);
        if (isHeld_) file_.append(kText);
    }

    // The last of the processes that hold the marker removes it.
    ~CrashMarker() {
        if (isHeld_ && file_.lock(LockFile::Lock::TryExclusive)) std::remove(path_.c_str());
    }

    static bool wasLeft(const std::string& path) {
        const LockFile file(path, false);
        return file.lock(LockFile::Lock::TryExclusive) && file.head(kText.size()) == kText && file.isAt(path);
    }

private:
    static constexpr std::string_view kText = "A process was using this GPU driver. If none is now, it died.\n";

    std::string path_;
    LockFile file_;
    bool isHeld_;
};

}  // namespace minnow::impl
