// Bounds-checked access to the raw bytes of a source model. The importers use it to turn a range of a file into a
// constant tensor.

#pragma once

#include <string_view>

#include "core/base/error.hpp"
#include "core/tensor/limits.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl::converter {

/// Copies `bytes`, which may be unaligned, into a new tensor. Fails unless their number fits the type and sizes.
inline Tensor fromBytes(DataType type, const Sizes& sizes, std::string_view bytes) {
    ModelLimits().expect(&ModelLimits::rank, std::ssize(sizes));
    const size_t needed = bytesFor(type, countOf(sizes));
    if (bytes.size() != needed)
        invalid("{} {} takes {} bytes, and it has {}", nameOf(type), toText(sizes), needed, bytes.size());
    Tensor tensor(type, sizes);
    bytes.copy(tensor.data<char>(), needed);
    return tensor;
}

/// Returns `size` bytes at `offset`, or fails if the file is too short. `name` names the file in the error message.
inline std::string_view partOf(std::string_view file, std::string_view name, uint64_t offset, uint64_t size) {
    if (offset > file.size() || size > file.size() - offset) invalid("{} is cut off after {} bytes", name, file.size());
    return file.substr(offset, size);
}

}  // namespace minnow::impl::converter
