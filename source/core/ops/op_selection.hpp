#pragma once

#include <string_view>

#include "core/ops/scalar.hpp"

// A build may be cut down to a list of ops, which MINNOW_OP_LIST then holds between commas. Only the CPU's kernels and
// the reference kernels go: a GPU's are text.

namespace minnow::impl {

inline constexpr std::string_view kQuantizedWeights = "PackedWeights";

/// The name is a primitive's or a scalar function's, or kQuantizedWeights.
constexpr bool isBuilt([[maybe_unused]] std::string_view name) {
#if defined(MINNOW_OP_LIST)
    // Loading a model and the kernels of other ops need the first ones.
    constexpr std::string_view kList = ",Elementwise,Reshape,Transpose,identity,cast,add,mul,div," MINNOW_OP_LIST ",";
    for (size_t at = kList.find(name); at != std::string_view::npos; at = kList.find(name, at + 1)) {
        if (kList[at - 1] == ',' && kList[at + name.size()] == ',') return true;
    }
    return false;
#else
    return true;
#endif
}

inline constexpr bool kHasQuantizedWeights = isBuilt(kQuantizedWeights);
inline constexpr bool kHasInt8Tensors =
    isBuilt(infoOf(Function::Quantize).name) || isBuilt(infoOf(Function::Dequantize).name);
inline constexpr bool kHasInt8Kernels = kHasQuantizedWeights || kHasInt8Tensors;

}  // namespace minnow::impl
