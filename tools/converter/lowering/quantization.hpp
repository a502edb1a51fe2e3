#pragma once

#include "converter/lowering/shapes.hpp"

namespace minnow::impl::converter {

/// How integers stand for floats: (code - zero) * scale. There is one pair for all, or a list with one for each
/// position on `axis`. With a `block`, they have the codes' shape, but for one to each block on `axis`.
struct Scaling {
    Var scale;
    std::optional<Var> zero{};  ///< Of the codes' type.
    int64_t axis = 1;
    int64_t block = 0;
};

/// Rounds ties to even, and stops at the ends of the type.
Var quantize(Var x, const Scaling& scaling, DataType type);
/// As float32. Constant codes of 8 or 4 bits stay packed.
Var dequantize(Var quants, const Scaling& scaling);

}  // namespace minnow::impl::converter
