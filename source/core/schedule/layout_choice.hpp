// Layout selection, such as NCHW or NHWC. A tensor that owns memory is row-major except that one axis is moved
// innermost, and the scheduler chooses that axis with these functions. They also find the Concats that need no copy.

#pragma once

#include "core/schedule/fusion.hpp"

namespace minnow::impl {

/// Returns the axis along which a Conv, Pool or MatMul needs its first input, or its output, to be contiguous. `shape`
/// is that tensor's. RoiAlign requires its channels too, as does GridSample unless they are few. Other ops require
/// none.
std::optional<int64_t> requiredAxis(const Op& op, const Shape& shape);

/// Returns the axis along which the node's kernel must write, whoever reads its result.
std::optional<int64_t> fixedAxis(const SegmentRequest& request, const Node& node);

/// Returns the axis that the first Conv, Pool or MatMul to read `value` requires, looking through Slices and Concats.
/// If `looksFar`, it also looks through the ops that tend to keep the layout of their input.
std::optional<int64_t> wantedAxis(const SegmentRequest& request, ValueId value, bool looksFar = false);

/// Returns the innermost axis in which a kernel without lanes should resample `x` to `result`. Such a kernel reads and
/// writes one layout, so a change of layout is left to a copy of the smaller tensor.
int64_t axisOfResize(const SegmentRequest& request, const Resize& op, const Layout& x, ValueId result);

/// Returns the axis along which a layout is contiguous, or else its last axis that is longer than 1.
int64_t naturalAxis(const Layout& layout);

/// Returns the axis of the region's result along which the region reads its first input in memory order.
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
