#pragma once

#include "core/session/schedule.hpp"

namespace minnow::impl {

/// An anchor, then the Elementwise nodes that it claims. Only the last node's result is read from outside.
using Group = std::vector<NodeId>;

/// Puts each node of the segment in one group. The groups are in an order in which they can run.
std::vector<Group> fuse(const SegmentRequest& request);

}  // namespace minnow::impl
