#include "api/crash_marker.hpp"

#include <sys/file.h>
#include <sys/stat.h>

namespace minnow::impl {

// It is empty until it is locked.
CrashMarker::CrashMarker(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "ae"), std::fclose) {
    if (!file_ || flock(fileno(file_.get()), LOCK_SH) != 0) return;
    std::fputs("A process was using this GPU driver. If none is now, it died.\n", file_.get());
    std::fflush(file_.get());
}

// The last of the processes that hold it removes it.
CrashMarker::~CrashMarker() {
    if (!file_) return;
    flock(fileno(file_.get()), LOCK_UN);
    if (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) == 0) std::remove(path_.c_str());
}

bool CrashMarker::wasLeft(const std::string& path) {
    const File file(std::fopen(path.c_str(), "re"), std::fclose);
    struct stat status{};
    return file && flock(fileno(file.get()), LOCK_EX | LOCK_NB) == 0 && fstat(fileno(file.get()), &status) == 0 &&
           status.st_nlink > 0 && status.st_size > 0;
}

}  // namespace minnow::impl
