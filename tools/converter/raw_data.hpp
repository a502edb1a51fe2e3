#pragma once

#include <string_view>

#include "core/base/error.hpp"
#include "core/tensor/limits.hpp"
#include "core/tensor/tensor.hpp"

// Weights as the bytes of a file, on any boundary.

namespace minnow::impl::converter {

inline Tensor fromBytes(DataType type, const Sizes& sizes, std::string_view bytes) {
    ModelLimits().expect(&ModelLimits::rank, std::ssize(sizes));
    const size_t needed = bytesFor(type, countOf(sizes));
    if (bytes.size() != needed)
        invalid("{} {} takes {} bytes, and it has {}", nameOf(type), toText(sizes), needed, bytes.size());
    Tensor tensor(type, sizes);
    bytes.copy(tensor.data<char>(), needed);
    return tensor;
}

/// `name` is for the error.
inline std::string_view partOf(std::string_view file, std::string_view name, uint64_t offset, uint64_t size) {
    if (offset > file.size() || size > file.size() - offset) invalid("{} is cut off after {} bytes", name, file.size());
    return file.substr(offset, size);
}

}  // namespace minnow::impl::converter
