// Implements io/zip.hpp with libzip, for .npz files and the metadata after a TFLite model. A build without that library
// uses no_desktop.cpp instead.

#include "io/zip.hpp"

#include <zip.h>

#include <memory>

#include "core/base/error.hpp"

namespace minnow::impl::io {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

[[noreturn]] void refuse(const char* cause) {
    fail(Fault::InvalidArgument, "the archive is cut off or damaged ({})", cause);
}

Archive open(const std::filesystem::path& path) {
    int code = 0;
    Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
    if (!archive) refuse(formatted("libzip's error {}", code).c_str());
    return archive;
}

}  // namespace

std::vector<std::string> listZip(const std::filesystem::path& path) {
    const Archive archive = open(path);
    std::vector<std::string> names;
    while (const char* name = zip_get_name(archive.get(), names.size(), 0)) names.emplace_back(name);
    return names;
}

std::string readZip(const std::filesystem::path& path, const std::string& name, size_t maxBytes) {
    const Archive archive = open(path);
    zip_stat_t entry{};
    if (zip_stat(archive.get(), name.c_str(), 0, &entry) != 0) refuse(zip_strerror(archive.get()));
    if (entry.size > maxBytes) fail(Fault::Limit, "\"{}\" has {} bytes, and may have {}", name, entry.size, maxBytes);
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(zip_fopen_index(archive.get(), entry.index, 0),
                                                                   zip_fclose);
    if (!member) refuse(zip_strerror(archive.get()));
    // The result grows with the data that is really there, whatever size is declared. The last read verifies the
    // checksum.
    std::string bytes;
    std::string chunk(1 << 16, '\0');
    while (const zip_int64_t count = zip_fread(member.get(), chunk.data(), chunk.size())) {
        if (count < 0 || bytes.size() + count > entry.size) refuse(zip_file_strerror(member.get()));
        bytes.append(chunk, 0, count);
    }
    return bytes;
}

}  // namespace minnow::impl::io
