#pragma once

#include <string_view>

// A build may be cut down to a list of ops, which MINNOW_OP_LIST then holds between commas.

namespace minnow::impl {

inline constexpr std::string_view kPackedWeights = "PackedWeights";

/// The name is a primitive's or a scalar function's, or kPackedWeights.
constexpr bool isBuilt([[maybe_unused]] std::string_view name) {
#if defined(MINNOW_OP_LIST)
    constexpr std::string_view kList = "," MINNOW_OP_LIST ",";
    for (size_t at = kList.find(name); at != std::string_view::npos; at = kList.find(name, at + 1)) {
        if (kList[at - 1] == ',' && kList[at + name.size()] == ',') return true;
    }
    return false;
#else
    return true;
#endif
}

}  // namespace minnow::impl
