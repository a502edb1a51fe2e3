// The scheduler, which compiles one segment into a Schedule for any backend. It fuses nodes into regions, turns
// Transpose, Slice, Expand and Reshape into views, chooses layouts, and inserts the copies that remain.

#include <algorithm>

#include "core/schedule/layout_choice.hpp"

namespace minnow::impl {

namespace {

/// Visits the fused groups in order, and gives each value a TensorView: of another value's storage if it can, and
/// otherwise of a new one.
class Scheduler {
public:
    explicit Scheduler(const SegmentRequest& request) : request_(request), graph_(request.graph) {}

    Schedule run() {
        const std::vector<Group> groups = fuse(request_);
        concats_ = findConcatViews(request_, groups);
        for (const Group& group : groups) {
            const Node& anchor = graph_.nodes[group.front()];
            const ValueId result = graph_.nodes[group.back()].outputs[0];
            if (request_.kvCacheOf(result)) {
                if (isA<Concat>(anchor.op)) appendToKvCache(group.front());
                if (isA<Scatter>(anchor.op)) scatterIntoKvCache(group.front());
                continue;
            }
            if (isA<Transpose>(anchor.op) && prologues_.contains(anchor.inputs[0])) {
                computeTransposed(group.front());
            } else if (isStridedView(anchor.op)) {
                const TensorView x = viewOf(anchor.inputs[0]);
                views_[result] = {x.storage,
                                  viewLayout(anchor.op, graph_.operandsOf(anchor), shapeOf(result), x.layout)};
            } else if (isA<Reshape>(anchor.op)) {
                if (!reshape(group.front())) continue;
            } else if ((canBePrologue(request_, group) || leavesTransposed(group)) &&
                       !concats_.parts.contains(result)) {
                prologues_[result] = group;
                continue;
            } else if (!concats_.innermost.contains(group.front())) {
                compute(group);
            }
            if (request_.isObserved || request_.escapes(result)) deliver(result);
        }
        return std::move(schedule_);
    }

private:
    const Shape& shapeOf(ValueId value) const { return graph_.values[value].shape; }

    TensorView addStorage(Storage::Kind kind, ValueId id, int64_t innermost, int64_t lanes) {
        const TensorView view = schedule_.add(kind, graph_.values[id], id, innermost, lanes);
        schedule_.storages.back().constant = graph_.values[id].constant;
        schedule_.storages.back().fp16Use = request_.fp16Use[id];
        return view;
    }

    TensorView addDense(Storage::Kind kind, ValueId id) { return addStorage(kind, id, std::ssize(shapeOf(id)) - 1, 1); }

    TensorView viewOf(ValueId value) {
        if (const auto waiting = reshapes_.extract(value)) {
            copyReshaped({waiting.mapped()});
            if (request_.isObserved) deliver(value);
        }
        if (const KvCache* kvCache = request_.kvCacheOf(value); kvCache && !views_.contains(value)) {
            TensorView start =
                kvCache->buffer == value ? addDense(Storage::Kind::Input, value) : viewOf(kvCache->buffer);
            schedule_.storages[start.storage].persists = true;
            start.layout.shape = shapeOf(value);
            views_[value] = start;
        }
        if (!views_.contains(value))
            views_[value] = graph_.values[value].constant ? addConstant(value) : addDense(Storage::Kind::Input, value);
        return views_[value];
    }

    /// Adds a constant's storage. A transposed float32 matrix becomes a view of the matrix that is stored.
    TensorView addConstant(ValueId value) {
        TensorView view = addDense(Storage::Kind::Constant, value);
        Storage& storage = schedule_.storages.back();
        if (!storage.quantized() || !storage.quantized()->isFloat32()) return view;
        storage.constant = storage.quantized()->quants;
        storage.layout = Layout::dense(toShape(storage.constant->sizes()));
        view.layout = storage.layout.selected({1, 0});
        return view;
    }

    /// Returns where a kernel is to write `value`: inside a Concat, which may be inside others, or else in a storage of
    /// its own.
    TensorView destination(ValueId value, int64_t innermost) {
        std::vector<ValueId> parts;
        for (; !views_.contains(value) && concats_.parts.contains(value); value = concatOf(value).outputs[0])
            parts.push_back(value);
        if (!views_.contains(value)) views_[value] = addResult(value, innermost);
        TensorView place = views_[value];
        std::ranges::reverse(parts);
        for (const ValueId part : parts) {
            const int64_t axis = std::get<Concat>(concatOf(part).op).axis;
            place.layout = place.layout.sliced(axis, concats_.parts.at(part).start, shapeOf(part)[axis]);
            place.layout.shape = shapeOf(part);
            views_[part] = place;
        }
        return place;
    }

    const Node& concatOf(ValueId part) const { return graph_.nodes[concats_.parts.at(part).concat]; }

    /// Returns a Reshape of `value` that leaves the segment, and whose host tensor can hold `value` in row-major order.
    std::optional<ValueId> reshapeForHost(ValueId value) const {
        for (const NodeId id : request_.readers(value)) {
            if (!request_.contains(id) || !isA<Reshape>(graph_.nodes[id].op)) continue;
            const ValueId result = graph_.nodes[id].outputs[0];
            if (request_.escapes(result) && Layout::dense(shapeOf(value)).reshaped(shapeOf(result))) return result;
        }
        return std::nullopt;
    }

    /// Adds the storage for a result: its host tensor if the kernel can write straight into that, and scratch
    /// otherwise.
    TensorView addResult(ValueId value, int64_t innermost) {
        const auto fitsHost = [&](int64_t lanes) {
            return request_.escapes(value) && layoutAround(shapeOf(value), innermost, lanes).isDense();
        };
        if (fitsHost(request_.lanes)) return addStorage(Storage::Kind::Output, value, innermost, request_.lanes);
        if (fitsHost(1) && mayStorePartialVector(value)) return addDense(Storage::Kind::Output, value);
        if (request_.lanes == 1 && layoutAround(shapeOf(value), innermost, 1).isDense()) {
            if (const std::optional<ValueId> reshaped = reshapeForHost(value))
                return {addDense(Storage::Kind::Output, *reshaped).storage, Layout::dense(shapeOf(value))};
        }
        return addStorage(Storage::Kind::Scratch, value, innermost, request_.lanes);
    }

    /// Returns whether the value's kernel may end each row with a partial vector, and so needs no padding. That takes
    /// elements of whole words, and would slow a later reader in the segment.
    bool mayStorePartialVector(ValueId value) const {
        return bitsOf(graph_.values[value].type) >= 32 && !concats_.innermost.contains(request_.uses.producer(value)) &&
               !isReadInside(value);
    }

    bool isReadInside(ValueId value) const {
        return std::ranges::any_of(request_.readers(value), [&](NodeId id) { return request_.contains(id); });
    }

    void copy(const TensorView& from, const TensorView& to, int64_t innermost) {
        schedule_.append({Elementwise{}, schedule_.typeOf(from), {{from}}, to, innermost});
    }

    /// Schedules a KV cache's Concat, which only copies the new parts to the end of the past.
    void appendToKvCache(NodeId id) {
        const Node& concat = graph_.nodes[id];
        const int64_t axis = std::get<Concat>(concat.op).axis;
        const TensorView whole = viewOf(concat.outputs[0]);
        Dim start = shapeOf(concat.inputs[0])[axis];
        for (const ValueId part : std::span(concat.inputs).subspan(1)) {
            const TensorView to{whole.storage, whole.layout.sliced(axis, start, shapeOf(part)[axis])};
            copy(viewOf(part), to, std::ssize(to.layout.shape) - 1);
            schedule_.regions.back().nodes = {id};
            start = start + shapeOf(part)[axis];
        }
    }

    /// Schedules a KV cache's Scatter, whose output is the view that its first input is.
    void scatterIntoKvCache(NodeId id) {
        const Node& node = graph_.nodes[id];
        const Value& result = graph_.resultOf(node);
        Region region{node.op, result.type, {}, viewOf(node.outputs[0]), std::ssize(result.shape) - 1, {}, {id}};
        addInputs(node, region);
        region.isAlone = true;
        schedule_.append(std::move(region));
    }

    /// Makes sure that `value` ends up in its host tensor, with a copy if need be.
    void deliver(ValueId value) {
        const TensorView from = views_[value];
        const Storage& storage = schedule_.storages[from.storage];
        if (storage.kind == Storage::Kind::Output && storage.value == value) return;
        const TensorView to = addDense(Storage::Kind::Output, value);
        copy(from, to, naturalAxis(to.layout));
    }

    void makeContiguous(ValueId value, int64_t axis) {
        const TensorView from = viewOf(value);
        if (from.layout.isContiguousAlong(axis)) return;
        const auto [other, isNew] = otherViews_.try_emplace(value, from);
        if (!isNew && other->second.layout.isContiguousAlong(axis)) return std::swap(views_[value], other->second);
        views_[value] = addStorage(Storage::Kind::Scratch, value, axis, request_.lanes);
        copy(from, views_[value], axis);
    }

    /// Schedules a Reshape as a view if strides allow it, and as a copy otherwise. Returns false if the copy waits for
    /// the pointwise work that reads it.
    bool reshape(NodeId id) {
        const Node& node = graph_.nodes[id];
        const ValueId result = node.outputs[0];
        const TensorView x = viewOf(node.inputs[0]);
        if (const std::optional<Layout> view = x.layout.reshaped(shapeOf(result))) {
            views_[result] = {x.storage, *view};
            return true;
        }
        // If the Reshape only merges axes, any tensor of its result's shape can be viewed in that of its input.
        const Layout unmergeable{shapeOf(result), std::vector<Dim>(shapeOf(result).size(), 1)};
        const auto fuses = [&](NodeId reader) {
            return isA<Elementwise>(graph_.nodes[reader].op) && !request_.unfused[reader];
        };
        const bool waits = !request_.unfused[id] && isReadInside(result) && !request_.escapes(result) &&
                           unmergeable.reshaped(x.layout.shape) && std::ranges::all_of(request_.readers(result), fuses);
        if (waits) {
            reshapes_[result] = id;
        } else {
            copyReshaped({id});
        }
        return !waits;
    }

    /// Schedules a Reshape that copies, with the rest of the group as its epilogue. The copy writes memory that,
    /// without its padding, can be viewed in the input's shape too.
    void copyReshaped(const Group& group) {
        const Node& node = graph_.nodes[group.front()];
        const ValueId result = graph_.nodes[group.back()].outputs[0];
        const TensorView x = viewOf(node.inputs[0]);
        const int64_t last = std::ssize(shapeOf(result)) - 1;
        int64_t innermost = concatAxisOf(result).value_or(wantedAxis(request_, result, true).value_or(last));
        if (!layoutAround(shapeOf(result), innermost, 1).reshaped(x.layout.shape)) innermost = last;
        const Expression epilogue = makeExpression(std::span(group).subspan(1), node.outputs[0], shapeOf(result));
        schedule_.append(
            {node.op, schedule_.typeOf(x), {{x}}, destination(result, innermost), innermost, epilogue, group});
    }

    /// Schedules a pointwise group as the epilogue of a waiting Reshape that only it reads. Returns whether there is
    /// one.
    bool tryAfterReshape(Group group) {
        const Shape& shape = graph_.resultOf(graph_.nodes[group.back()]).shape;
        const auto isMember = [&](NodeId id) { return std::ranges::count(group, id) > 0; };
        const auto waiting = std::ranges::find_if(reshapes_, [&](const auto& entry) {
            return shapeOf(entry.first) == shape && std::ranges::all_of(request_.readers(entry.first), isMember);
        });
        if (waiting == reshapes_.end()) return false;
        group.insert(group.begin(), reshapes_.extract(waiting).mapped());
        copyReshaped(group);
        return true;
    }

    /// Returns whether the group is pointwise, and is read only by a Transpose whose result leaves the segment.
    bool leavesTransposed(const Group& group) const {
        const ValueId result = graph_.nodes[group.back()].outputs[0];
        const std::vector<NodeId> readers = request_.readers(result);
        return isA<Elementwise>(graph_.nodes[group.front()].op) && !request_.unfused[group.front()] &&
               readers.size() == 1 && !request_.escapes(result) && isA<Transpose>(graph_.nodes[readers[0]].op) &&
               request_.escapes(graph_.nodes[readers[0]].outputs[0]) &&
               !readsManyTinyTiles(group, graph_.nodes[readers[0]]);
    }

    /// Returns whether a kernel without lanes would transpose several of the group's operands between two short axes.
    /// It is faster to transpose the result once.
    bool readsManyTinyTiles(const Group& group, const Node& transpose) const {
        const Shape& shape = shapeOf(transpose.inputs[0]);
        if (shape.empty()) return false;
        const int64_t axis = std::get<Transpose>(transpose.op).permutation.back();
        const auto isShort = [](const Dim& size) { return size.isNumber() && size.number() < 32; };
        if (request_.lanes > 1 || axis + 1 == std::ssize(shape) || !isShort(shape[axis]) || !isShort(shape.back()))
            return false;
        int64_t operands = 0;
        for (const NodeId id : group) {
            operands += std::ranges::count_if(graph_.nodes[id].inputs, [&](ValueId input) {
                return shapeOf(input) == shape && std::ranges::count(group, request_.uses.producer(input)) == 0;
            });
        }
        return operands > 1;
    }

    /// Schedules such a group and its Transpose as one kernel, which reads all its operands transposed.
    void computeTransposed(NodeId id) {
        const Node& node = graph_.nodes[id];
        const Axes& permutation = std::get<Transpose>(node.op).permutation;
        Group group = prologues_.at(node.inputs[0]);
        Input x = chainOf(group);
        const TensorView leading{x.storage, x.layout.selected(permutation)};
        for (TensorView& operand : x.prologue.operands) operand.layout = operand.layout.selected(permutation);
        group.push_back(id);
        const int64_t innermost = naturalAxis(Layout::dense(leading.layout.shape));
        schedule_.append({Elementwise{},
                          schedule_.typeOf(leading),
                          {{leading}},
                          destination(node.outputs[0], innermost),
                          innermost,
                          x.prologue,
                          group});
    }

    /// Returns the input of an Elementwise that sets the layout of its result: the first computed one that needs no
    /// broadcast.
    ValueId leadingInput(const Node& node) const {
        const auto full = std::ranges::find_if(node.inputs, [&](ValueId input) {
            return !graph_.values[input].constant && shapeOf(input) == graph_.resultOf(node).shape;
        });
        return full != node.inputs.end() ? *full : node.inputs[0];
    }

    /// Returns the innermost axis of the Concat that `value` is written into, if there is one.
    std::optional<int64_t> concatAxisOf(ValueId value) const {
        const auto part = concats_.parts.find(value);
        return part == concats_.parts.end() ? std::nullopt : std::optional(concats_.innermost.at(part->second.concat));
    }

    int64_t chooseInnermost(const Node& anchor, const Region& region, ValueId result) const {
        if (const auto axis = concatAxisOf(result)) return *axis;
        if (const auto axis = fixedAxis(request_, anchor)) return *axis;
        if (const auto* resize = std::get_if<Resize>(&anchor.op); resize && request_.lanes == 1)
            return axisOfResize(request_, *resize, region.inputs[0].layout, result);
        if (const auto axis = wantedAxis(request_, result)) return *axis;
        // Pointwise work that only the host reads changes the layout itself, which saves a copy.
        if (isA<Elementwise>(anchor.op) && !isReadInside(result)) return naturalAxis(Layout::dense(shapeOf(result)));
        return naturalAxisOfResult(region, shapeOf(result));
    }

    TensorView broadcastView(ValueId value, const Shape& shape) {
        const TensorView view = viewOf(value);
        return {view.storage, view.layout.broadcast(shape)};
    }

    /// Turns Elementwise nodes into an Expression whose anchor is `anchorValue`.
    Expression makeExpression(std::span<const NodeId> nodes, ValueId anchorValue, const Shape& shape) {
        using Argument = Expression::Argument;
        Expression expression;
        std::map<ValueId, Argument> known{{anchorValue, {Argument::Kind::Anchor, graph_.values[anchorValue].type}}};
        const auto argumentFor = [&](ValueId id) -> Argument {
            const Value& value = graph_.values[id];
            if (value.constant && value.constant->count() == 1) {
                return {Argument::Kind::Literal, value.type, 0, static_cast<float>(value.constant->real(0)),
                        value.constant->integer(0)};
            }
            expression.operands.push_back(broadcastView(id, shape));
            return {Argument::Kind::Operand, value.type, static_cast<int>(expression.operands.size() - 1)};
        };
        for (const NodeId id : nodes) {
            const Node& node = graph_.nodes[id];
            Expression::Step step{std::get<Elementwise>(node.op).function, graph_.resultOf(node).type, {}};
            for (const ValueId input : node.inputs) {
                if (!known.contains(input)) known[input] = argumentFor(input);
                step.arguments.push_back(known[input]);
            }
            known[node.outputs[0]] = {Argument::Kind::Step, step.type, static_cast<int>(expression.steps.size())};
            expression.steps.push_back(std::move(step));
        }
        return expression;
    }

    /// Turns a group of Elementwise nodes into a prologue on its leading input.
    Input chainOf(const Group& group) {
        const ValueId leading = leadingInput(graph_.nodes[group.front()]);
        const Shape& shape = graph_.resultOf(graph_.nodes[group.back()]).shape;
        return {broadcastView(leading, shape), makeExpression(group, leading, shape)};
    }

    void addInputs(const Node& anchor, Region& region) {
        for (const ValueId input : std::span(anchor.inputs).first(isA<Attention>(anchor.op) ? 3 : 1)) {
            if (const auto axis = requiredAxis(anchor.op, shapeOf(input))) makeContiguous(input, *axis);
        }
        if (isA<Pad>(anchor.op)) region.pads = *graph_.values[anchor.inputs[1]].elements;
        for (size_t i = 0; i < anchor.inputs.size(); ++i) {
            if (const auto chain = prologues_.find(anchor.inputs[i]); chain != prologues_.end()) {
                region.inputs.push_back(chainOf(chain->second));
                region.nodes.insert(region.nodes.end(), chain->second.begin(), chain->second.end());
            } else if (!isShapeInput(anchor.op, i)) {
                region.inputs.push_back({viewOf(anchor.inputs[i])});
            }
        }
    }

    void compute(const Group& group) {
        const Node& anchor = graph_.nodes[group.front()];
        const ValueId result = graph_.nodes[group.back()].outputs[0];
        if (isA<Elementwise>(anchor.op) && tryAfterReshape(group)) return;
        Region region{anchor.op, graph_.resultOf(anchor).type, {}, {}, -1, {}, group};
        if (isA<Elementwise>(anchor.op)) {
            region.op = Elementwise{};
            region.inputs = {chainOf(group)};
            std::swap(region.epilogue, region.inputs[0].prologue);
            region.type = schedule_.typeOf(region.inputs[0]);
        } else {
            addInputs(anchor, region);
            region.epilogue = makeExpression(std::span(group).subspan(1), anchor.outputs[0], shapeOf(result));
        }
        region.innermost = chooseInnermost(anchor, region, result);
        if (isA<Resize>(anchor.op) && request_.lanes == 1) {
            makeContiguous(anchor.inputs[0], region.innermost);
            region.inputs[0] = {viewOf(anchor.inputs[0])};
        }
        region.output = destination(result, region.innermost);
        region.isAlone = request_.unfused[group.front()];
        schedule_.append(std::move(region));
    }

    const SegmentRequest& request_;
    const Graph& graph_;
    ConcatViews concats_;
    std::map<ValueId, TensorView> views_;
    std::map<ValueId, TensorView> otherViews_;  ///< A value that was copied to another layout has a second view here.
    std::map<ValueId, NodeId> reshapes_;  ///< These Reshapes copy, and wait for their readers. The key is the result.
    std::map<ValueId, Group> prologues_;  ///< These groups wait for their reader. The key is the group's result.
    Schedule schedule_;
};

}  // namespace

Schedule makeSchedule(const SegmentRequest& request) { return Scheduler(request).run(); }

}  // namespace minnow::impl
