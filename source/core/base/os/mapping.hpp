// Memory from the operating system: aligned, zeroed allocations for tensors, and read-only memory-mapped files (mmap)
// for models.

#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace minnow::impl {

constexpr size_t kMemoryAlignment = 64;

/// Returns aligned memory that holds zeros. Its pages cost nothing until they are touched.
std::shared_ptr<std::byte> allocateZeroed(size_t bytes);
/// Lets the system drop these pages of a mapped file. They are read again when they are next used.
void releaseMappedPages(const std::byte* start, size_t bytes);

/// A range of read-only bytes, which lives as long as any copy of `data` does.
struct Bytes {
    std::shared_ptr<const std::byte> data;
    size_t size = 0;
    bool mapped = false;

    static Bytes map(const std::string& path);
    /// Maps a part of an open file, which may be closed afterwards. A length of 0 reaches to the end of the file.
    static Bytes map(int descriptor, uint64_t offset, uint64_t length);
    static Bytes copy(std::string_view bytes) { return join({&bytes, 1}); }
    static Bytes join(std::span<const std::string_view> pieces);

    std::string_view text() const { return {reinterpret_cast<const char*>(data.get()), size}; }
};

}  // namespace minnow::impl
