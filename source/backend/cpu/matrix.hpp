// A strided two-dimensional view of elements of any type, which is how the CPU's kernels pass blocks of tensors to each
// other. convert() is the backend's one routine for Cast, strided copies and transposes.

#pragma once

#include "backend/cpu/microkernels.hpp"
#include "core/tensor/data_type.hpp"

namespace minnow::impl::cpu {

/// A view whose element [r, c] is at r * rowStride + c * columnStride. The type has 8 bits or more.
struct Matrix {
    std::byte* data = nullptr;
    DataType type = DataType::Float32;
    int64_t rowStride = 0;
    int64_t columnStride = 0;

    static Matrix over(const void* data, DataType type, int64_t rowStride = 0, int64_t columnStride = 1) {
        return {static_cast<std::byte*>(const_cast<void*>(data)), type, rowStride, columnStride};
    }

    template <class T>
    T& at(int64_t row, int64_t column) const {
        return reinterpret_cast<T*>(data)[row * rowStride + column * columnStride];
    }
    Matrix advanced(int64_t elements) const {
        return {data + elements * (type == DataType::Float32 ? 4 : bitsOf(type) / 8), type, rowStride, columnStride};
    }
    Matrix from(int64_t row, int64_t column) const { return advanced(row * rowStride + column * columnStride); }
    Matrix transposed() const { return {data, type, columnStride, rowStride}; }
    FloatView floats() const { return {reinterpret_cast<const float*>(data), rowStride, columnStride}; }
};

/// Copies `from` to `to`, and converts the elements as a Cast does. `to` must have a column stride of 1.
void convert(const Microkernels& microkernels, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
/// Does the same if a microkernel casts between the two types, and `from` has contiguous rows. Returns whether it did.
bool tryCastInVectors(const Microkernels& microkernels, const Matrix& from, const Matrix& to, int64_t rows,
                      int64_t columns);

}  // namespace minnow::impl::cpu
