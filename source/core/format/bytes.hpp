#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace minnow::impl {

/// Read-only bytes, alive as long as any copy of `data` is.
struct Bytes {
    std::shared_ptr<const std::byte> data;
    size_t size = 0;
    bool mapped = false;

    static Bytes map(const std::string& path);
    /// A part of an open file, which may be closed afterwards. A length of 0 reaches to its end.
    static Bytes map(int descriptor, uint64_t offset, uint64_t length);
    static Bytes copy(std::string_view bytes) { return join({&bytes, 1}); }
    static Bytes join(std::span<const std::string_view> pieces);

    std::string_view text() const { return {reinterpret_cast<const char*>(data.get()), size}; }
};

/// Writes beside the file and then renames, so that a failure, a kill or a power cut leaves what was there. Returns its
/// size.
size_t writeFile(const std::string& path, std::span<const std::string_view> pieces);
inline size_t writeFile(const std::string& path, std::string_view bytes) {
    return writeFile(path, std::span(&bytes, 1));
}

}  // namespace minnow::impl
