#pragma once

#include <cstdio>
#include <memory>
#include <string>

namespace minnow::impl {

/// A file that is there, and locked, while a driver compiles and tunes. One that is there and not locked was left by a
/// process that died. It does nothing if the path is empty, cannot be written, or holds any other file.
class CrashMarker {
public:
    explicit CrashMarker(std::string path);
    CrashMarker(const CrashMarker&) = delete;
    CrashMarker& operator=(const CrashMarker&) = delete;
    ~CrashMarker();

    static bool wasLeft(const std::string& path);

private:
    using File = std::unique_ptr<FILE, int (*)(FILE*)>;

    std::string path_;
    File file_;
};

}  // namespace minnow::impl
