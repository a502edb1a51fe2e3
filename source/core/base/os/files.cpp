#include "core/base/os/files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>

#include "core/base/error.hpp"

namespace minnow::impl {

namespace fs = std::filesystem;

std::string followLinks(const std::string& path) {
    constexpr int kMaxLinks = 40;  // This is Linux's limit.
    fs::path target = path;
    std::error_code error;
    for (int links = 0; links < kMaxLinks && fs::is_symlink(target, error); ++links)
        target = target.parent_path() / fs::read_symlink(target, error);
    return target;
}

void expectWritable(const std::string& path) {
    const auto refuse = [&](const std::string& cause) { fail(Fault::Io, "cannot write \"{}\": {}", path, cause); };
    if (struct stat status{}; stat(path.c_str(), &status) == 0) {
        if (S_ISDIR(status.st_mode)) refuse("it is a folder");
        if ((status.st_mode & 0222) == 0 || access(path.c_str(), W_OK) != 0) refuse("it is read-only");
        return;
    }
    if (errno != ENOENT) refuse(std::generic_category().message(errno));
    const fs::path folder = fs::path(followLinks(path)).parent_path();
    if (std::error_code ignored; !folder.empty() && !fs::is_directory(folder, ignored))
        refuse(formatted("there is no folder \"{}\"", folder.string()));
}

size_t writeFile(const std::string& path, std::span<const std::string_view> pieces) {
    expectWritable(path);
    const std::string target = followLinks(path);
    struct stat old{};
    const bool exists = stat(path.c_str(), &old) == 0;
    // A rename would replace a device or a pipe, and cannot reach an open file that has no name.
    const bool inPlace = exists && (!S_ISREG(old.st_mode) || old.st_nlink == 0);
    const std::string written = inPlace ? path : formatted("{}.{:x}.part", target, std::random_device()());
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(written.c_str(), inPlace ? "wbe" : "wbxe"),
                                                     std::fclose);
    if (file && exists && !inPlace) {
        // The new file keeps the old one's mode. It keeps the owner too if we are root, since only root may change
        // that.
        if (geteuid() == 0) std::ignore = fchown(fileno(file.get()), old.st_uid, old.st_gid);
        fchmod(fileno(file.get()), old.st_mode);
    }
    size_t size = 0;
    const auto put = [&](std::string_view piece) {
        size += piece.size();
        return piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file.get()) == 1;
    };
    if (file && std::ranges::all_of(pieces, put) && std::fflush(file.get()) == 0 &&
        (inPlace || (fsync(fileno(file.get())) == 0 && std::rename(written.c_str(), target.c_str()) == 0)))
        return size;
    const int code = errno;
    if (file && !inPlace) std::remove(written.c_str());
    fail(Fault::Io, "cannot write \"{}\": {}", path, std::generic_category().message(code));
}

}  // namespace minnow::impl
