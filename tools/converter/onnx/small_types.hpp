#pragma once

#include "converter/lowering/composite.hpp"

// ONNX's floats of 8, 6 and 4 bits, and its 2-bit integers. The runtime has none of them: a wider type holds their
// values, which are rounded where a node makes them.

namespace minnow::impl::onnx {

struct SmallType {
    /// What a float does with the codes that IEEE 754 gives to infinity and NaN.
    enum class Specials : uint8_t {
        Ieee,
        NanLast,       ///< Only the code of all ones is special, and is NaN.
        NanMinusZero,  ///< Only the code of -0 is special, and is NaN.
        None,
    };

    int64_t number;  ///< ONNX's.
    DataType holder;
    int bits;
    int mantissa = 0;  ///< The bits of a float's fraction. With none, it is an unsigned power of two.
    int bias = 0;
    Specials specials = Specials::None;

    /// Returns the value that these bits stand for.
    double decode(uint32_t code) const;
    /// Returns a tensor of the codes that are packed in `bytes`, low bits first, `stride` bits apart.
    Tensor decode(const Sizes& sizes, const uint8_t* bytes, int stride) const;
    /// Returns x rounded to this type, as Cast does. A float that is out of range stops at the type's ends if it
    /// `saturates`. `mode` is for powers of two: "up", "down" or "nearest".
    converter::Var round(converter::Var x, bool saturates, std::string_view mode = "up") const;
};

/// Returns null for any other of ONNX's numbers for types.
const SmallType* findSmallType(int64_t number);

}  // namespace minnow::impl::onnx
