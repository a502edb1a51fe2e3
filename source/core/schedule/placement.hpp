#pragma once

#include <map>

#include "core/schedule/backend.hpp"

namespace minnow::impl {

/// In order of preference. The reference kernels come after the last.
using Backends = std::span<Backend* const>;

/// Nodes that run one after another with no visit to the host in between.
struct Segment {
    Backend* backend;           ///< Null for one node on the reference kernels.
    std::vector<NodeId> nodes;  ///< Ascending. Shape arithmetic is among them.
};

/// Which backend runs each node, and why the ones before it do not.
class Placement {
public:
    Placement(const Graph& graph, Backends backends, const Bindings& hints);

    /// Moves the node on to the next backend that takes it.
    void decline(NodeId node, const std::string& reason);

    /// Empty for a node on the first backend.
    const std::string& reason(NodeId node) const { return reasons_[node]; }
    /// Whether the node left the first backend. Work that only the host can do did not.
    bool fellBack(NodeId node) const;

    /// Orders the nodes so that the backend changes seldom, and cuts wherever it does or a shape needs computed data.
    /// Work beside a fallback follows it, if that is quicker than the transfers would be.
    std::vector<Segment> segments(const Uses& uses);

private:
    std::vector<Segment> cut(const Uses& uses) const;
    /// The fallback that the segment would do better to join, if any.
    NodeId fallbackToJoin(const Segment& segment, const Uses& uses) const;
    void settle(NodeId node);
    bool isHostOnly(NodeId node) const;

    const Graph& graph_;
    Backends backends_;
    Bindings hints_;
    std::vector<size_t> choices_;  ///< By node: an index into backends_, or its size.
    std::vector<std::string> reasons_;
};

}  // namespace minnow::impl
