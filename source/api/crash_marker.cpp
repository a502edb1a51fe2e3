#include "api/crash_marker.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

namespace minnow::impl {
namespace {

constexpr std::string_view kText = "A process was using this GPU driver. If none is now, it died.\n";

/// Returns null if the path holds anything but a marker, which is a plain file that is empty or starts with kText.
FILE* openMarker(const std::string& path, int flags, const char* mode) {
    const int descriptor = open(path.c_str(), flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    if (descriptor < 0) return nullptr;
    struct stat status{};
    std::array<char, kText.size()> start{};
    const bool isMarker = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                          (status.st_size == 0 || (pread(descriptor, start.data(), start.size(), 0) > 0 &&
                                                   std::string_view(start.data(), start.size()) == kText));
    FILE* file = isMarker ? fdopen(descriptor, mode) : nullptr;
    if (!file) close(descriptor);
    return file;
}

}  // namespace

// The marker is empty until it is locked.
CrashMarker::CrashMarker(std::string path)
    : path_(std::move(path)), file_(openMarker(path_, O_RDWR | O_CREAT | O_APPEND, "a"), std::fclose) {
    if (!file_ || flock(fileno(file_.get()), LOCK_SH) != 0) return;
    std::fwrite(kText.data(), 1, kText.size(), file_.get());
    std::fflush(file_.get());
}

// The last of the processes that hold the marker removes it.
CrashMarker::~CrashMarker() {
    if (!file_) return;
    flock(fileno(file_.get()), LOCK_UN);
    if (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) == 0) std::remove(path_.c_str());
}

bool CrashMarker::wasLeft(const std::string& path) {
    const File file(openMarker(path, O_RDONLY, "r"), std::fclose);
    struct stat status{};
    return file && flock(fileno(file.get()), LOCK_EX | LOCK_NB) == 0 && fstat(fileno(file.get()), &status) == 0 &&
           status.st_nlink > 0 && status.st_size > 0;
}

}  // namespace minnow::impl
