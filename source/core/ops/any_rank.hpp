#pragma once

#include "core/tensor/dim.hpp"

// An output of an If has the rank of the branch that was taken. Where the two differ, its shape is that of the higher
// rank with a mark for its first size. No node may read such a value, so it can only become an output of the model.

namespace minnow::impl {

inline constexpr const char* kAnyRank = "?rank";

inline bool hasAnyRank(const Shape& shape) {
    const std::string* name = shape.empty() ? nullptr : shape[0].symbolName();
    return name && *name == kAnyRank;
}

}  // namespace minnow::impl
