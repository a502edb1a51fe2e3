#pragma once

#include <map>
#include <optional>

#include "core/schedule/fusion.hpp"

// A tensor that owns memory lies in row-major order, except that one axis is moved innermost. This chooses that axis.

namespace minnow::impl {

/// The axis along which a heavy op needs its first input, or its output, to be contiguous. `shape` is that tensor's.
std::optional<int64_t> requiredAxis(const Op& op, const Shape& shape);

/// The axis that the first heavy op to read `value` requires.
std::optional<int64_t> wantedAxis(const SegmentRequest& request, ValueId value);

/// The axis along which a layout is contiguous, else its last that is longer than 1.
int64_t naturalAxis(const Layout& layout);

/// The axis of the region's result along which it reads its first input in order.
int64_t naturalAxisOfResult(const Region& region, const Shape& result);

Layout layoutAround(const Shape& shape, int64_t innermost, int64_t lanes);

/// The Concats that need no kernel, since their parts are written straight into place.
struct ConcatViews {
    struct Part {
        NodeId concat;
        Dim start;
    };
    std::map<NodeId, int64_t> innermost;
    std::map<ValueId, Part> parts;
};

ConcatViews findConcatViews(const SegmentRequest& request, const std::vector<Group>& groups);

}  // namespace minnow::impl
