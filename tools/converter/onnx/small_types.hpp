// ONNX's "small" data types: float8, float6, float4 and the 2-bit integers. The runtime has none of them, so a wider
// type holds their values. This file decodes such weights, and rounds the results of the nodes that produce such a
// type.

#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::onnx {

struct SmallType {
    /// Says how a float uses the bit patterns that IEEE 754 reserves for infinity and NaN.
    enum class Specials : uint8_t {
        Ieee,
        NanLast,       ///< Only the pattern of all ones is special, and is NaN.
        NanMinusZero,  ///< Only the pattern of -0 is special, and is NaN.
        None,
    };

    int64_t number;   ///< Its number in TensorProto.DataType.
    DataType holder;  ///< The wider type that holds its values in the graph.
    int bits;
    int mantissa = 0;  ///< A float with no mantissa bits is an unsigned power of two.
    int bias = 0;
    Specials specials = Specials::None;

    /// Returns the value that these bits stand for.
    double decode(uint32_t pattern) const;
    /// Decodes a tensor whose elements are packed in `bytes`, low bits first, `stride` bits apart.
    Tensor decode(const Sizes& sizes, const uint8_t* bytes, int stride) const;
    /// Returns x rounded to this type, as Cast does. If `saturates` is set, a value that is out of range is clamped.
    /// `mode` applies only to float8e8m0, and is "up", "down" or "nearest".
    converter::Var round(converter::Var x, bool saturates, std::string_view mode = "up") const;
};

/// Returns the small type that has this TensorProto.DataType number, or null if the number is that of another type.
const SmallType* findSmallType(int64_t number);

}  // namespace minnow::impl::onnx
