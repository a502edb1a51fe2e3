#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace minnow::impl {

/// Read-only bytes on a 64-byte boundary, alive as long as any copy of `data` is.
struct Bytes {
    std::shared_ptr<const std::byte> data;
    size_t size = 0;
    bool mapped = false;

    static Bytes map(const std::string& path);
    static Bytes copy(std::span<const std::byte> bytes);
};

}  // namespace minnow::impl
