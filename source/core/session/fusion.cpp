#include "core/session/fusion.hpp"

#include <algorithm>
#include <set>

namespace minnow::impl {
namespace {

constexpr size_t kLargestGroup = 32;

/// Takes every Elementwise of the anchor's shape that it leads to, in order, and keeps the longest start of that
/// list from which no value leaks. Such a group can always run in the place of its last node.
Group grow(const SegmentRequest& request, NodeId anchor, const std::vector<bool>& claimed) {
    const Graph& graph = request.graph;
    const Value& result = graph.resultOf(graph.nodes[anchor]);
    const auto canJoin = [&](NodeId id) {
        const Node& node = graph.nodes[id];
        return request.contains(id) && !claimed[id] && !request.unfused[id] && isA<Elementwise>(node.op) &&
               graph.resultOf(node).shape == result.shape && graph.resultOf(node).type == result.type;
    };

    Group group{anchor};
    size_t closed = 1;
    std::set<NodeId> waiting;
    while (group.size() < kLargestGroup) {
        const ValueId value = graph.nodes[group.back()].outputs[0];
        const std::vector<NodeId> readers = request.readers(value);
        if (request.uses.isOutput(value) || readers.empty() || !std::ranges::all_of(readers, canJoin)) break;
        waiting.insert(readers.begin(), readers.end());
        group.push_back(waiting.extract(waiting.begin()).value());
        if (waiting.empty()) closed = group.size();
    }
    group.resize(closed);
    return group;
}

}  // namespace

std::vector<Group> fuse(const SegmentRequest& request) {
    std::vector<bool> claimed(request.graph.nodes.size());
    std::vector<Group> groups;
    for (const NodeId id : request.nodes) {
        if (claimed[id]) continue;
        const Op& op = request.graph.nodes[id].op;
        const bool alone = isStridedView(op) || isA<Reshape>(op) || request.unfused[id];
        groups.push_back(alone ? Group{id} : grow(request, id, claimed));
        for (const NodeId member : groups.back()) claimed[member] = true;
    }
    std::ranges::sort(groups, {}, [](const Group& group) { return group.back(); });
    return groups;
}

}  // namespace minnow::impl
