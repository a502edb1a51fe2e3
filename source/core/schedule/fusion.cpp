#include "core/schedule/fusion.hpp"

#include <algorithm>
#include <set>

#include "core/schedule/layout_choice.hpp"

namespace minnow::impl {
namespace {

/// The limit on a group's size bounds the time of the search, and that of a driver's compiler.
constexpr size_t kMaxGroupSize = 256;

/// Returns the anchor's group. It lists in order the Elementwise nodes of the anchor's shape that the anchor leads to,
/// and keeps the longest prefix whose intermediate values nothing else reads. Such a group can always run in the place
/// of its last node.
Group grow(const SegmentRequest& request, NodeId anchor, const std::vector<bool>& claimed) {
    const Graph& graph = request.graph;
    const Value& result = graph.resultOf(graph.nodes[anchor]);
    const auto canJoin = [&](NodeId id) {
        const Node& node = graph.nodes[id];
        return request.contains(id) && !claimed[id] && !request.unfused[id] && isA<Elementwise>(node.op) &&
               graph.resultOf(node).shape == result.shape;
    };

    Group group{anchor};
    size_t closed = 1;
    std::set<NodeId> waiting;
    while (group.size() < kMaxGroupSize) {
        const ValueId value = graph.nodes[group.back()].outputs[0];
        const std::vector<NodeId> readers = request.readers(value);
        if (request.uses.isOutput(value) || readers.empty() || !std::ranges::all_of(readers, canJoin)) break;
        waiting.insert(readers.begin(), readers.end());
        group.push_back(waiting.extract(waiting.begin()).value());
        // A Conv, Pool or MatMul may keep its accumulators in the output, which must then have their type.
        const bool keepsType = !requiredAxis(graph.nodes[anchor].op, result.shape) ||
                               graph.resultOf(graph.nodes[group.back()]).type == result.type;
        if (waiting.empty() && keepsType) closed = group.size();
    }
    group.resize(closed);
    return group;
}

/// Merges each pointwise group into the group that alone reads it pointwise, so that a * b + c * d is one kernel.
void joinBranches(const SegmentRequest& request, std::vector<Group>& groups) {
    const Graph& graph = request.graph;
    const auto isPointwise = [&](NodeId id) { return isA<Elementwise>(graph.nodes[id].op) && !request.unfused[id]; };
    std::map<NodeId, Group*> owners;
    for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
        const ValueId result = graph.nodes[group->back()].outputs[0];
        const std::vector<NodeId> readers = request.readers(result);
        Group* owner = isPointwise(group->front()) && !readers.empty() && !request.escapes(result)
                           ? owners.at(readers[0])
                           : nullptr;
        const auto takesIt = [&](NodeId id) {
            return owners.at(id) == owner && isPointwise(id) &&
                   graph.resultOf(graph.nodes[id]).shape == graph.values[result].shape;
        };
        const bool joins =
            owner && owner->size() + group->size() <= kMaxGroupSize && std::ranges::all_of(readers, takesIt);
        for (const NodeId id : *group) owners[id] = joins ? owner : &*group;
        if (!joins) continue;
        owner->insert(owner->end(), group->begin(), group->end());
        std::sort(owner->begin() + (isPointwise(owner->front()) ? 0 : 1), owner->end());
        group->clear();
    }
    std::erase(groups, Group{});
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
    joinBranches(request, groups);
    return groups;
}

bool canBePrologue(const SegmentRequest& request, const Group& group) {
    const Graph& graph = request.graph;
    const ValueId result = graph.nodes[group.back()].outputs[0];
    const std::vector<NodeId> readers = request.readers(result);
    if (!isA<Elementwise>(graph.nodes[group.front()].op) || readers.size() != 1 || request.escapes(result))
        return false;
    const Node& reader = graph.nodes[readers[0]];
    return !request.unfused[readers[0]] &&
           takesPrologue(reader.op, std::ranges::find(reader.inputs, result) - reader.inputs.begin());
}

}  // namespace minnow::impl
