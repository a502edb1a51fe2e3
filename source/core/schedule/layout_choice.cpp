#include "core/schedule/layout_choice.hpp"

#include <algorithm>
#include <set>

#include "core/ops/reduction.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl {
namespace {

/// Maps each value that its kernel can write anywhere to the innermost axis that the kernel requires, if any.
using Movable = std::map<ValueId, std::optional<int64_t>>;

bool isBelow(const Dim& size, int64_t bound) { return size.isNumber() && size.number() < bound; }

/// Returns the innermost axis under which every part of the Concat can be written in place, if there is one.
std::optional<int64_t> sharedAxis(const SegmentRequest& request, const Node& concat, const Movable& movable) {
    std::optional<int64_t> shared;
    for (const ValueId part : concat.inputs) {
        const auto found = movable.find(part);
        if (found == movable.end() || std::ranges::count(concat.inputs, part) > 1) return std::nullopt;
        // With lanes the storage may be a GPU image, and a kernel may not read one part of an image while it writes
        // another.
        if (request.lanes > 1 && request.readers(part).size() > 1) return std::nullopt;
        if (shared && found->second && shared != found->second) return std::nullopt;
        if (!shared) shared = found->second;
    }
    if (!shared) shared = wantedAxis(request, concat.outputs[0]);
    const int64_t axis = shared.value_or(std::ssize(request.graph.resultOf(concat).shape) - 1);

    const bool cutsLanes = axis == std::get<Concat>(concat.op).axis &&
                           !std::all_of(concat.inputs.begin(), concat.inputs.end() - 1, [&](ValueId part) {
                               return request.graph.values[part].shape[axis].isMultipleOf(request.lanes);
                           });
    return cutsLanes ? std::nullopt : std::optional(axis);
}

}  // namespace

std::optional<int64_t> requiredAxis(const Op& op, const Shape& shape) {
    if (const Window* window = windowOf(op)) return channelAxis(*window);
    if (isA<MatMul, Attention, Rope, Recurrent>(op)) return std::ssize(shape) - 1;
    if (isA<RoiAlign>(op) || (isA<GridSample>(op) && !isBelow(shape[1], 4))) return 1;
    return std::nullopt;
}

std::optional<int64_t> fixedAxis(const SegmentRequest& request, const Node& node) {
    const Shape& shape = request.graph.resultOf(node).shape;
    if (const auto axis = requiredAxis(node.op, shape)) return axis;
    // A kernel without lanes samples a few channels plane by plane.
    return isA<GridSample>(node.op) && request.lanes == 1 ? std::optional(std::ssize(shape) - 1) : std::nullopt;
}

std::optional<int64_t> wantedAxis(const SegmentRequest& request, ValueId value, bool looksFar) {
    // The answer is only a preference, so it is not worth a search of the whole graph from each value.
    constexpr size_t kMaxViews = 64;
    std::set<ValueId> seen;
    for (std::vector open{value}; !open.empty() && seen.size() <= kMaxViews;) {
        value = open.back();
        open.pop_back();
        for (const NodeId id : request.readers(value)) {
            const Node& node = request.graph.nodes[id];
            const Shape& shape = request.graph.values[value].shape;
            if (!request.contains(id) || (node.inputs[0] != value && !isA<Concat, Elementwise>(node.op))) continue;
            if (const auto axis = requiredAxis(node.op, shape)) return axis;
            const bool keepsLayout = looksFar && isA<Elementwise, Pad, Resize, Norm, Softmax>(node.op) &&
                                     request.graph.resultOf(node).shape.size() == shape.size();
            if ((isA<Slice, Concat>(node.op) || keepsLayout) && seen.insert(node.outputs[0]).second)
                open.push_back(node.outputs[0]);
        }
    }
    return std::nullopt;
}

int64_t axisOfResize(const SegmentRequest& request, const Resize& op, const Layout& x, ValueId result) {
    const Layout y = Layout::dense(request.graph.values[result].shape);
    const Dim before = product(x.selected(op.axes).shape);
    const Dim after = product(y.selected(op.axes).shape);
    if (after.isNumber() && !isBelow(before, after.number())) return naturalAxis(x);
    if (const auto axis = wantedAxis(request, result)) return *axis;
    if (request.escapes(result)) return naturalAxis(y);
    // A few channels would not fill the vectors of the kernels that follow.
    const int64_t axis = wantedAxis(request, result, true).value_or(naturalAxis(x));
    return isBelow(y.shape[axis], 8) ? op.axes.back() : axis;
}

int64_t naturalAxis(const Layout& layout) {
    int64_t chosen = std::ssize(layout.shape) - 1;
    for (const int64_t axis : axesOf(layout.rank())) {
        if (layout.shape[axis] == 1) continue;
        if (layout.strides[axis] == 1) return axis;
        chosen = axis;
    }
    return chosen;
}

int64_t naturalAxisOfResult(const Region& region, const Shape& result) {
    if (region.inputs.empty() || isA<RealFft>(region.op)) return naturalAxis(Layout::dense(result));
    Layout x = region.inputs[0].layout;
    if (const auto* reduce = std::get_if<Reduce>(&region.op)) x = keptAxes(*reduce, x);
    if (const auto* gather = std::get_if<Gather>(&region.op))
        x = x.withAxesReplaced(gather->axis, std::ssize(region.inputs) - 1, result);
    x.shape = result;
    // A broadcast vector says nothing about the order of the axes.
    const auto varies = [&](int64_t axis) { return result[axis] != 1 && x.strides[axis] != 0; };
    const bool isList = isA<Elementwise>(region.op) && std::ranges::count_if(axesOf(x.rank()), varies) < 2;
    return naturalAxis(isList ? Layout::dense(result) : x);
}

Layout layoutAround(const Shape& shape, int64_t innermost, int64_t lanes) {
    Axes order = axesOf(shape.size(), {innermost});
    if (!shape.empty()) order.push_back(innermost);
    return Layout::packed(shape, order, lanes);
}

ConcatViews findConcatViews(const SegmentRequest& request, const std::vector<Group>& groups) {
    const Graph& graph = request.graph;
    ConcatViews views;
    Movable movable;
    std::set<ValueId> chains;
    for (const Group& group : groups) {
        const Node& anchor = graph.nodes[group.front()];
        if (isStridedView(anchor.op) || isA<Reshape>(anchor.op) || request.kvCacheOf(anchor.outputs[0])) continue;
        std::optional<int64_t> axis = fixedAxis(request, anchor);
        const auto* concat = std::get_if<Concat>(&anchor.op);
        if (canBePrologue(request, group)) chains.insert(graph.nodes[group.back()].outputs[0]);
        // If every part is a pointwise chain, one kernel does them all.
        const bool fuses =
            group.size() > 1 || std::ranges::all_of(anchor.inputs, [&](ValueId part) { return chains.contains(part); });
        if (concat && !fuses) axis = sharedAxis(request, anchor, movable);
        if (concat && axis) {
            views.innermost[group.front()] = *axis;
            Dim start = 0;
            for (const ValueId part : anchor.inputs) {
                views.parts.emplace(part, ConcatViews::Part{group.front(), start});
                movable.erase(part);
                start = start + graph.values[part].shape[concat->axis];
            }
        }
        movable[graph.nodes[group.back()].outputs[0]] = axis;
    }
    return views;
}

}  // namespace minnow::impl
