#include "core/format/bytes.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>

#include "core/base/error.hpp"
#include "core/graph/tensor.hpp"

namespace minnow::impl {

namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

size_t sizeOf(std::span<const std::string_view> pieces) {
    size_t size = 0;
    for (const std::string_view piece : pieces) size += piece.size();
    return size;
}

[[noreturn]] void refuse(int code) { fail(Fault::Io, "{}", std::generic_category().message(code)); }

}  // namespace

Bytes Bytes::map(const std::string& path) {
    return about(formatted("cannot read \"{}\"", path), [&] {
        const File file(std::fopen(path.c_str(), "rbe"), std::fclose);
        if (!file) refuse(errno);
        return map(fileno(file.get()), 0, 0);
    });
}

Bytes Bytes::map(int descriptor, uint64_t offset, uint64_t length) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0) refuse(errno);
    if (S_ISDIR(status.st_mode)) refuse(EISDIR);
    if (S_ISFIFO(status.st_mode)) fail(Fault::Io, "it is a pipe, not a file");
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

Bytes Bytes::join(std::span<const std::string_view> pieces) {
    const auto owner = std::make_shared<Tensor>(DataType::UInt8, Sizes{static_cast<int64_t>(sizeOf(pieces))});
    char* next = owner->data<char>();
    for (const std::string_view piece : pieces) next = std::ranges::copy(piece, next).out;
    return {{owner, owner->data()}, owner->bytes(), false};
}

size_t writeFile(const std::string& path, std::span<const std::string_view> pieces) {
    // A rename would replace a device such as /dev/null.
    std::error_code ignored;
    const bool inPlace = std::filesystem::is_other(path, ignored);
    const std::string written = inPlace ? path : formatted("{}.{:x}.part", path, std::random_device()());
    const File file(std::fopen(written.c_str(), "wbe"), std::fclose);
    if (struct stat old{}; file && !inPlace && stat(path.c_str(), &old) == 0) fchmod(fileno(file.get()), old.st_mode);
    const auto put = [&](std::string_view piece) {
        return piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file.get()) == 1;
    };
    if (file && std::ranges::all_of(pieces, put) && std::fflush(file.get()) == 0 &&
        (inPlace || (fsync(fileno(file.get())) == 0 && std::rename(written.c_str(), path.c_str()) == 0)))
        return sizeOf(pieces);
    const int code = errno;
    if (!inPlace) std::remove(written.c_str());
    fail(Fault::Io, "cannot write \"{}\": {}", path, std::generic_category().message(code));
}

}  // namespace minnow::impl
