#include "core/format/bytes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <tuple>

#include "core/base/error.hpp"
#include "core/format/output_path.hpp"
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
        // Without O_NONBLOCK, opening a named pipe would wait for a writer.
        const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        const File file(descriptor < 0 ? nullptr : fdopen(descriptor, "rb"), std::fclose);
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
    expectWritable(path);
    const std::string target = followLinks(path);
    struct stat old{};
    const bool exists = stat(path.c_str(), &old) == 0;
    // A rename would replace a device or a pipe, and cannot reach an open file that has no name.
    const bool inPlace = exists && (!S_ISREG(old.st_mode) || old.st_nlink == 0);
    const std::string written = inPlace ? path : formatted("{}.{:x}.part", target, std::random_device()());
    const File file(std::fopen(written.c_str(), inPlace ? "wbe" : "wbxe"), std::fclose);
    if (file && exists && !inPlace) {
        // Only root may give a file away.
        if (geteuid() == 0) std::ignore = fchown(fileno(file.get()), old.st_uid, old.st_gid);
        fchmod(fileno(file.get()), old.st_mode);
    }
    const auto put = [&](std::string_view piece) {
        return piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file.get()) == 1;
    };
    if (file && std::ranges::all_of(pieces, put) && std::fflush(file.get()) == 0 &&
        (inPlace || (fsync(fileno(file.get())) == 0 && std::rename(written.c_str(), target.c_str()) == 0)))
        return sizeOf(pieces);
    const int code = errno;
    if (file && !inPlace) std::remove(written.c_str());
    fail(Fault::Io, "cannot write \"{}\": {}", path, std::generic_category().message(code));
}

}  // namespace minnow::impl
