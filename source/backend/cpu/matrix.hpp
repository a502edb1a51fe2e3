#pragma once

#include "backend/cpu/microkernels.hpp"
#include "core/tensor/data_type.hpp"

namespace minnow::impl::cpu {

/// Elements of any type of 8 bits or more, under any strides.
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
    Source floats() const { return {reinterpret_cast<const float*>(data), rowStride, columnStride}; }
};

/// As a Cast does. `to` has a column stride of 1.
void convert(const Microkernels& microkernels, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);

}  // namespace minnow::impl::cpu
