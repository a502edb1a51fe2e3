#include "core/format/bytes.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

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

Bytes Bytes::map(const std::string& path) {
    const auto refuse = [&](int code) {
        fail(Fault::Io, "cannot read \"{}\": {}", path, std::generic_category().message(code));
    };
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
    struct stat status{};
    if (!file || fstat(fileno(file.get()), &status) != 0) refuse(errno);
    if (S_ISDIR(status.st_mode)) refuse(EISDIR);
    const auto size = static_cast<size_t>(status.st_size);
    if (size == 0) return copy({});

    void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
    if (address == MAP_FAILED) refuse(errno);

    return {{static_cast<std::byte*>(address), [size](std::byte* start) { munmap(start, size); }}, size, true};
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
