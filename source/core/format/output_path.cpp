#include "core/format/output_path.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "core/base/error.hpp"

namespace minnow::impl {

namespace fs = std::filesystem;

std::string followLinks(const std::string& path) {
    constexpr int kMostLinks = 40;  // This is Linux's limit.
    fs::path target = path;
    std::error_code error;
    for (int links = 0; links < kMostLinks && fs::is_symlink(target, error); ++links)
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

}  // namespace minnow::impl
