// Marks a value of dynamic rank. An output of an If has the rank of the branch that was taken. Where the two differ,
// its shape has the higher rank, with a special symbol as its first size. No node may read such a value, so it can only
// become an output of the model.

#pragma once

#include "core/tensor/dim.hpp"

namespace minnow::impl {

inline constexpr const char* kAnyRank = "?rank";

inline bool hasAnyRank(const Shape& shape) {
    const std::string* name = shape.empty() ? nullptr : shape[0].symbolName();
    return name && *name == kAnyRank;
}

}  // namespace minnow::impl
