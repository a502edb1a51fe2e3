// Builds the packed int8 weight panels that the int8 GEMM and the int8 depthwise convolution read. Their layout is
// described at kColumnHeaderBytes in microkernels.hpp.

#pragma once

#include <vector>

#include "backend/cpu/microkernels.hpp"

namespace minnow::impl::cpu {

/// Writes one column's scale and zero point into the header of an int8 panel.
inline void setColumnQuant(std::byte* panel, int64_t width, int64_t column, float scale, int32_t zero) {
    reinterpret_cast<float*>(panel)[width + column] = scale;
    reinterpret_cast<int32_t*>(panel)[2 * width + column] = zero;
}

/// A staging matrix of int8 values, all zero at first, which packInto() turns into a panel.
class Int8Panel {
public:
    Int8Panel(int64_t depth, int64_t width) : depth_(depth), width_(width), values_(depth * width, 128) {}

    void set(int64_t row, int64_t column, int value) {
        values_[row * width_ + column] = static_cast<uint8_t>(value + 128);
    }
    void packInto(std::byte* panel, const Microkernels& microkernels, int64_t unit) const {
        microkernels.int8->pack(values_.data(), width_, 1, depth_, width_, width_, unit, panel);
    }

private:
    int64_t depth_;
    int64_t width_;
    std::vector<uint8_t> values_;
};

}  // namespace minnow::impl::cpu
