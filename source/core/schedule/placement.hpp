// Graph partitioning, the first step in compiling a session. It assigns each node to the first backend that takes it,
// with the CPU as the fallback, and cuts the graph into segments that each run on one backend.

#pragma once

#include "core/graph/input_shapes.hpp"
#include "core/schedule/backend.hpp"

namespace minnow::impl {

/// Returns the hints, which are the sizes that a session starts at, places its nodes by and tunes for: those in
/// `shapes`, 1 for any other batch size, and a guess for the rest. hints.cpp defines it.
Bindings hintsFor(const Graph& graph, const InputShapes& shapes);

/// A session's backends, in order of preference. The reference kernels come after the last.
using Backends = std::span<Backend* const>;

/// A list of nodes that run one after another on one backend, with no visit to the host in between.
struct Segment {
    Backend* backend;           ///< It is null for a single node that runs on the host.
    std::vector<NodeId> nodes;  ///< The nodes ascend, and include shape arithmetic.
};

/// Records which backend runs each node, and why the first backend does not.
class Placement {
public:
    Placement(const Graph& graph, Backends backends, const Bindings& hints);

    /// Moves the node on to the next backend that takes it.
    void decline(NodeId node, const std::string& reason);

    /// Returns why the first backend does not run the node, or an empty string if it does.
    const std::string& reason(NodeId node) const { return reasons_[node]; }
    /// Returns whether the node fell back from the first backend to another. A node that only the host can run does not
    /// count.
    bool fellBack(NodeId node) const;

    /// Orders the nodes so that the backend changes seldom, and cuts wherever it does or a shape needs computed data. A
    /// segment next to a fallback follows it to the CPU, if that is quicker than the transfers would be.
    std::vector<Segment> segments(const Uses& uses);

private:
    std::vector<Segment> cut(const Uses& uses) const;
    /// Returns the neighbouring fallback node whose backend the segment would do better to join, or kNoNode.
    NodeId fallbackToJoin(const Segment& segment, const Uses& uses) const;
    void settle(NodeId node);
    bool isHostOnly(NodeId node) const;

    const Graph& graph_;
    Backends backends_;
    Bindings hints_;
    /// For each node it has an index into backends_, or backends_.size() for the host.
    std::vector<size_t> choices_;
    std::vector<std::string> reasons_;
};

}  // namespace minnow::impl
