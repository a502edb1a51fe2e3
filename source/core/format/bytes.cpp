#include "core/format/bytes.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include <filesystem>
#include <fstream>
#include <random>
#include "core/base/error.hpp"
#include "core/graph/tensor.hpp"

namespace minnow::impl {

namespace {

[[noreturn]] void refuse(int code) { fail(Fault::Io, "{}", std::generic_category().message(code)); }

}  // namespace

Bytes Bytes::map(const std::string& path) {
    return about(formatted("cannot read \"{}\"", path), [&] {
        const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
        if (!file) refuse(errno);
        return map(fileno(file.get()), 0, 0);
    });
}

Bytes Bytes::map(int descriptor, uint64_t offset, uint64_t length) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0) refuse(errno);
    if (S_ISDIR(status.st_mode)) refuse(EISDIR);
    const auto whole = static_cast<uint64_t>(status.st_size);
    if (offset > whole || length > whole - offset)
        fail(Fault::Io, "the file has {} bytes, and not {} from {} on", whole, length, offset);
    if (length == 0) length = whole - offset;
    if (length == 0) return copy({});
    if (length > PTRDIFF_MAX) refuse(ENOMEM);

    const auto lead = static_cast<size_t>(offset % sysconf(_SC_PAGESIZE));
    const auto size = static_cast<size_t>(length);
    void* pages = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
    if (pages == MAP_FAILED) refuse(errno);
    return {
        {static_cast<std::byte*>(pages) + lead, [=](std::byte* /*start*/) { munmap(pages, lead + size); }}, size, true};
}

Bytes Bytes::copy(std::span<const std::byte> bytes) {
    const auto owner = std::make_shared<Tensor>(DataType::UInt8, Sizes{std::ssize(bytes)});
    std::ranges::copy(bytes, owner->data());
    return {{owner, owner->data()}, bytes.size(), false};
}

void writeFile(const std::string& path, std::string_view bytes) {
    // A rename would replace a device such as /dev/null.
    const bool inPlace = std::filesystem::is_other(path);
    const std::string written = inPlace ? path : formatted("{}.{:x}.part", path, std::random_device()());
    std::ofstream file(written, std::ios::binary);
    file << bytes;
    file.close();
    std::error_code error(file ? 0 : errno, std::generic_category());
    if (!error && !inPlace) std::filesystem::rename(written, path, error);
    if (!error) return;
    std::error_code ignored;
    if (!inPlace) std::filesystem::remove(written, ignored);
    fail(Fault::Io, "cannot write \"{}\": {}", path, error.message());
}

}  // namespace minnow::impl
