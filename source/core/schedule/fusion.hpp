// Operator fusion, the first step in scheduling a segment. It groups each node with the Elementwise nodes after it,
// which become its epilogue, and finds the groups that can be the prologue of another op.

#pragma once

#include "core/schedule/schedule.hpp"

namespace minnow::impl {

/// The nodes of one kernel: an anchor, then the Elementwise nodes that are fused into it. Only the last node's result
/// is read from outside.
using Group = std::vector<NodeId>;

/// Puts each node of the segment in one group. The groups are in an order in which they can run.
std::vector<Group> fuse(const SegmentRequest& request);

/// Returns whether the op reads each element of this input once, so that computing the input on the way costs nothing.
inline bool takesPrologue(const Op& op, size_t input) {
    return isA<Concat>(op) || (input == 0 && isA<Reduce, ArgReduce, Bucketize>(op));
}

/// Returns whether the group is all Elementwise, and the one node that reads it could take it as a prologue.
bool canBePrologue(const SegmentRequest& request, const Group& group);

}  // namespace minnow::impl
