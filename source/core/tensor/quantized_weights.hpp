#pragma once

#include "core/tensor/tensor.hpp"

namespace minnow::impl {

/// Weights that are stored otherwise than as dense floats: in fewer bits, or transposed. Each is its code if those are
/// floats, else (code - zero) * scale.
struct QuantizedWeights {
    Constant quants;  ///< float16, integers of 8 or 4 bits, or the float32 of a transposed matrix.
    /// float32 or float16, of the codes' rank. On each axis there is one for all codes, or one for each; or on `axis`,
    /// one for each `block` of them.
    Constant scales{};
    Constant zeros{};  ///< Of the codes' type: one for all, or one for each scale. Null stands for 0.
    int64_t axis = 0;
    int64_t block = 1;
    bool isTransposed = false;  ///< The weights are a matrix, and the codes lie as its transpose.

    /// Whether codes may have this type, with scales.
    static bool isQuantType(DataType type) { return bitsOf(type) <= 8 && type != DataType::Bool; }

    /// Whether it only transposes a matrix. Kernels then read the codes through strides, and never see the packing.
    bool isFloat32() const { return quants->type() == DataType::Float32; }

    /// Fails unless the parts fit each other.
    void check() const;
    /// How many neighbours along an axis of the codes share a scale.
    int64_t blockOn(int64_t along) const;
    /// Which scale the code at this index has.
    int64_t scaleOf(int64_t code) const;
    int64_t zeroOf(int64_t scale) const { return zeros ? zeros->integer(zeros->count() == 1 ? 0 : scale) : 0; }
    /// Gives `count` weights, from the one at `first` on.
    void read(int64_t first, int64_t count, float* to) const;

    /// Calls body(code), where code(index) gives a float16's bits, or an integer's distance from its type's lowest.
    template <class Body>
    void withQuants(Body body) const {
        const auto* bytes = quants->data<uint8_t>();
        const auto sign = static_cast<uint32_t>(scales ? -lowestOf(quants->type()) : 0);
        if (!scales) return body([halves = quants->data<uint16_t>()](int64_t i) { return uint32_t{halves[i]}; });
        if (bitsOf(quants->type()) == 8) return body([=](int64_t i) { return bytes[i] ^ sign; });
        return body([=](int64_t i) { return (bytes[i >> 1] >> (i & 1) * 4 & 15U) ^ sign; });
    }
};

}  // namespace minnow::impl
