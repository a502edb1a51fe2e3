#include "core/session/schedule.hpp"

#include <algorithm>
#include <map>

#include "core/ops/reduction.hpp"
#include "core/session/layout_choice.hpp"

namespace minnow::impl {
namespace {

/// Walks the groups in order, and gives each value a place: a view of another's memory if it can, else its own.
class Scheduler {
public:
    explicit Scheduler(const SegmentRequest& request) : request_(request), graph_(request.graph) {}

    Schedule run() {
        const std::vector<Group> groups = fuse(request_);
        concats_ = findConcatViews(request_, groups);
        for (const Group& group : groups) {
            const Node& anchor = graph_.nodes[group.front()];
            const ValueId result = graph_.nodes[group.back()].outputs[0];
            if (isStridedView(anchor.op)) {
                const Placed x = placeOf(anchor.inputs[0]);
                placed_[result] = {x.storage,
                                   viewLayout(anchor.op, graph_.operandsOf(anchor), shapeOf(result), x.layout)};
            } else if (isA<Reshape>(anchor.op)) {
                reshape(group.front());
            } else if (!concats_.innermost.contains(group.front())) {
                compute(group);
            }
            if (request_.showsAll || request_.escapes(result)) deliver(result);
        }
        return std::move(schedule_);
    }

private:
    const Shape& shapeOf(ValueId value) const { return graph_.values[value].shape; }

    Placed addStorage(Storage::Kind kind, ValueId id, int64_t innermost, int64_t lanes) {
        const Value& value = graph_.values[id];
        Shape padded = value.shape;
        if (!padded.empty()) padded[innermost] = divideUp(padded[innermost], lanes) * lanes;
        const Layout layout = layoutAround(value.shape, innermost, lanes);
        schedule_.storages.push_back({kind, value.type, layout, product(padded), id, value.constant});
        return {static_cast<StorageId>(schedule_.storages.size() - 1), layout};
    }

    Placed addDense(Storage::Kind kind, ValueId id) { return addStorage(kind, id, std::ssize(shapeOf(id)) - 1, 1); }

    Placed placeOf(ValueId value) {
        if (!placed_.contains(value)) {
            placed_[value] =
                addDense(graph_.values[value].constant ? Storage::Kind::Constant : Storage::Kind::Input, value);
        }
        return placed_[value];
    }

    /// Where a kernel is to write `value`: inside a Concat, straight into the host tensor, or in memory of its own.
    Placed destination(ValueId value, int64_t innermost) {
        if (placed_.contains(value)) return placed_[value];
        if (const auto part = concats_.parts.find(value); part != concats_.parts.end()) {
            const Node& concat = graph_.nodes[part->second.concat];
            const int64_t axis = std::get<Concat>(concat.op).axis;
            Placed whole = destination(concat.outputs[0], innermost);
            whole.layout = whole.layout.sliced(axis, part->second.start, shapeOf(value)[axis]);
            whole.layout.shape = shapeOf(value);
            return placed_[value] = whole;
        }
        const bool direct =
            request_.escapes(value) && layoutAround(shapeOf(value), innermost, request_.lanes).isDense();
        const auto kind = direct ? Storage::Kind::Output : Storage::Kind::Scratch;
        return placed_[value] = addStorage(kind, value, innermost, request_.lanes);
    }

    void append(Region region) {
        const int index = static_cast<int>(schedule_.regions.size());
        std::vector<const Placed*> touched = region.reads();
        touched.push_back(&region.output);
        for (const Placed* placed : touched) {
            Storage& storage = schedule_.storages[placed->storage];
            if (storage.firstRegion < 0) storage.firstRegion = index;
            storage.lastRegion = index;
        }
        schedule_.regions.push_back(std::move(region));
    }

    /// Leaves `value` in its host tensor.
    void deliver(ValueId value) {
        const Placed from = placed_[value];
        const Storage& storage = schedule_.storages[from.storage];
        if (storage.kind == Storage::Kind::Output && storage.value == value) return;
        const Placed to = addDense(Storage::Kind::Output, value);
        append({Elementwise{}, {from}, to, naturalAxis(to.layout)});
    }

    void makeContiguous(ValueId value, int64_t axis) {
        const Placed from = placeOf(value);
        if (from.layout.isContiguousAlong(axis)) return;
        placed_[value] = addStorage(Storage::Kind::Scratch, value, axis, request_.lanes);
        append({Elementwise{}, {from}, placed_[value], axis});
    }

    /// A Reshape that must copy writes memory that, without its padding, can be seen in the input's shape too.
    void reshape(NodeId id) {
        const Node& node = graph_.nodes[id];
        const ValueId result = node.outputs[0];
        const Placed x = placeOf(node.inputs[0]);
        if (const std::optional<Layout> view = x.layout.reshaped(shapeOf(result))) {
            placed_[result] = {x.storage, *view};
            return;
        }
        const int64_t last = std::ssize(shapeOf(result)) - 1;
        int64_t innermost = wantedAxis(request_, result).value_or(last);
        if (!layoutAround(shapeOf(result), innermost, 1).reshaped(x.layout.shape)) innermost = last;
        append({node.op, {x}, destination(result, innermost), innermost, {}, {id}});
    }

    /// The input of an Elementwise that sets the layout of its result: the first that needs no broadcast.
    ValueId leadingInput(const Node& node) const {
        const auto full = std::ranges::find_if(node.inputs, [&](ValueId input) {
            return !graph_.values[input].constant && shapeOf(input) == graph_.resultOf(node).shape;
        });
        return full != node.inputs.end() ? *full : node.inputs[0];
    }

    int64_t chooseInnermost(const Node& anchor, const Region& region, ValueId result) const {
        if (const auto part = concats_.parts.find(result); part != concats_.parts.end()) {
            return concats_.innermost.at(part->second.concat);
        }
        if (const auto axis = requiredAxis(anchor.op, shapeOf(result))) return *axis;
        if (const auto axis = wantedAxis(request_, result)) return *axis;
        const auto* reduce = std::get_if<Reduce>(&anchor.op);
        return naturalAxis(reduce ? keptAxes(*reduce, region.inputs[0].layout) : region.inputs[0].layout);
    }

    Placed broadcastPlace(ValueId value, const Shape& shape) {
        const Placed placed = placeOf(value);
        return {placed.storage, placed.layout.broadcast(shape)};
    }

    /// `anchorValue` is what the anchor gives to `nodes`.
    Epilogue makeEpilogue(std::span<const NodeId> nodes, ValueId anchorValue, const Shape& shape) {
        using Argument = Epilogue::Argument;
        Epilogue epilogue;
        std::map<ValueId, Argument> known{{anchorValue, {}}};
        const auto argumentFor = [&](ValueId value) -> Argument {
            const Constant& constant = graph_.values[value].constant;
            if (constant && constant->count() == 1) {
                return {Argument::Kind::Literal, 0, static_cast<float>(constant->real(0))};
            }
            epilogue.operands.push_back(broadcastPlace(value, shape));
            return {Argument::Kind::Operand, static_cast<int>(epilogue.operands.size() - 1)};
        };
        for (const NodeId id : nodes) {
            const Node& node = graph_.nodes[id];
            Epilogue::Step step{std::get<Elementwise>(node.op).function, {}};
            for (const ValueId input : node.inputs) {
                if (!known.contains(input)) known[input] = argumentFor(input);
                step.arguments.push_back(known[input]);
            }
            known[node.outputs[0]] = {Argument::Kind::Step, static_cast<int>(epilogue.steps.size())};
            epilogue.steps.push_back(std::move(step));
        }
        return epilogue;
    }

    void compute(const Group& group) {
        const Node& anchor = graph_.nodes[group.front()];
        const ValueId result = graph_.nodes[group.back()].outputs[0];
        Region region{anchor.op, {}, {}, -1, {}, group};
        if (isA<Elementwise>(anchor.op)) {
            const ValueId leading = leadingInput(anchor);
            region.op = Elementwise{};
            region.inputs = {broadcastPlace(leading, shapeOf(result))};
            region.epilogue = makeEpilogue(group, leading, shapeOf(result));
        } else {
            if (const auto axis = requiredAxis(anchor.op, shapeOf(anchor.inputs[0])))
                makeContiguous(anchor.inputs[0], *axis);
            for (const ValueId input : anchor.inputs) region.inputs.push_back(placeOf(input));
            region.epilogue = makeEpilogue(std::span(group).subspan(1), anchor.outputs[0], shapeOf(result));
        }
        region.innermost = chooseInnermost(anchor, region, result);
        region.output = destination(result, region.innermost);
        append(std::move(region));
    }

    const SegmentRequest& request_;
    const Graph& graph_;
    ConcatViews concats_;
    std::map<ValueId, Placed> placed_;
    Schedule schedule_;
};

}  // namespace

std::vector<const Placed*> Region::reads() const {
    std::vector<const Placed*> all;
    all.reserve(inputs.size() + epilogue.operands.size());
    for (const Placed& input : inputs) all.push_back(&input);
    for (const Placed& operand : epilogue.operands) all.push_back(&operand);
    return all;
}

std::string Region::name(std::string_view family) const {
    std::string name(isA<Elementwise>(op) && !epilogue.steps.empty() ? "" : family);
    for (const Epilogue::Step& step : epilogue.steps)
        name.append(name.empty() ? "" : "_").append(infoOf(step.function).name);
    return name;
}

bool SegmentRequest::contains(NodeId node) const { return std::ranges::binary_search(nodes, node); }

std::vector<NodeId> SegmentRequest::readers(ValueId value) const {
    std::vector<NodeId> result = uses.consumers(value);
    std::erase_if(result, [&](NodeId id) { return isA<ShapeOf>(graph.nodes[id].op); });
    return result;
}

bool SegmentRequest::escapes(ValueId value) const {
    return uses.isOutput(value) || !std::ranges::all_of(readers(value), [&](NodeId id) { return contains(id); });
}

Schedule makeSchedule(const SegmentRequest& request) { return Scheduler(request).run(); }

}  // namespace minnow::impl
