#pragma once

#include "core/schedule/schedule.hpp"

namespace minnow::impl {

/// An anchor, then the Elementwise nodes that it claims. Only the last node's result is read from outside.
using Group = std::vector<NodeId>;

/// Puts each node of the segment in one group. The groups are in an order in which they can run.
std::vector<Group> fuse(const SegmentRequest& request);

/// Whether the op reads each element of this input once, so that computing it on the way costs nothing.
inline bool takesPrologue(const Op& op, size_t input) {
    return isA<Concat>(op) || (input == 0 && isA<Reduce, ArgReduce, Bucketize>(op));
}

/// Whether the group is all Elementwise, and the one node that reads it could do its work.
bool canBePrologue(const SegmentRequest& request, const Group& group);

}  // namespace minnow::impl
