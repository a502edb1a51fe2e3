#include "core/composite/control_flow.hpp"

#include <algorithm>

#include "core/passes/passes.hpp"

namespace minnow::impl::composite {
namespace {

Vars followedBy(Vars first, const Vars& more) {
    first.insert(first.end(), more.begin(), more.end());
    return first;
}

Var truth(GraphBuilder& builder) { return {builder, builder.scalar(1, DataType::Bool)}; }

}  // namespace

Subgraph::Subgraph(const Op& op, const Vars& nodeInputs, Vars& captured) : captured_(&captured) {
    std::vector<ValueId> ids;
    for (const Var& input : nodeInputs) ids.push_back(input.id());
    own_ = std::make_unique<GraphBuilder>(nodeInputs[0].builder().subgraph(op, ids));
    builder_ = own_.get();
    for (size_t i = 0; i < own_->inputCount(); ++i) inputs_.emplace_back(*own_, static_cast<ValueId>(i));
}

void Subgraph::takeCaptured() {
    while (arguments_.size() < captured_->size()) {
        const Var outer = (*captured_)[arguments_.size()];
        arguments_.emplace_back(*own_, own_->input("", {outer.type(), outer.shape()}));
    }
}

Var Subgraph::operator()(Var outer) {
    if (!own_) return outer;
    if (outer.constant()) return {*own_, own_->constant(outer.constant())};
    const size_t index = std::ranges::find(*captured_, outer.id(), &Var::id) - captured_->begin();
    if (index == captured_->size()) captured_->push_back(outer);
    takeCaptured();
    return arguments_[index];
}

Vars Subgraph::operator()(Vars outer) {
    for (Var& value : outer) value = (*this)(value);
    return outer;
}

std::shared_ptr<const Graph> Subgraph::finish(const Vars& outputs, const std::string& failure) {
    takeCaptured();
    for (const Var& output : outputs) own_->output("", output.id());
    Graph graph = simplified(own_->finish());
    graph.failure = failure;
    return std::make_shared<const Graph>(std::move(graph));
}

Vars branch(Var condition, const Body& yes, const Body& no, bool ranksMayDiffer) {
    if (const Constant known = condition.constant(); known && known->count() == 1) {
        Subgraph taken(condition.builder(), {});
        return (known->integer(0) != 0 ? yes : no)(taken);
    }
    Vars captured;
    std::array graphs{Subgraph(If{}, {condition}, captured), Subgraph(If{}, {condition}, captured)};
    std::array<Vars, 2> outputs;
    std::array<std::string, 2> failures;
    for (int i = 0; i < 2; ++i) {
        try {
            outputs[i] = (i == 0 ? yes : no)(graphs[i]);
        } catch (const Error& error) {
            if (error.fault() != Fault::InvalidModel || !failures[0].empty()) throw;
            failures[i] = error.what();
        }
    }
    if (!ranksMayDiffer && outputs[0].size() == outputs[1].size() &&
        !std::ranges::equal(outputs[0], outputs[1], {}, &Var::rank, &Var::rank)) {
        throw RanksDiffer();
    }
    return addNode(If{graphs[0].finish(outputs[0], failures[0]), graphs[1].finish(outputs[1], failures[1])},
                   followedBy({condition}, captured));
}

// The body is first built as if no carried value changed its shape. It is built again whenever a size turns out to
// change.
Vars loop(Var iterations, Var condition, const Vars& carried, const Vars& scanned, const Body& body) {
    const Vars inputs = followedBy(followedBy({iterations, condition}, carried), scanned);
    for (Loop op{Sizes(carried.size()), std::ssize(scanned)};;) {
        Vars captured;
        Subgraph graph(op, inputs, captured);
        const Vars outputs = body(graph);
        if (outputs.size() <= carried.size()) invalid("the body has too few outputs");
        const Sizes assumed = op.varying;
        for (size_t i = 0; i < carried.size(); ++i) {
            const Shape before = graph.input(1 + i).shape();
            const Shape after = outputs[1 + i].shape();
            for (size_t axis = 0; axis < std::min(before.size(), after.size()); ++axis) {
                if (before[axis] != after[axis]) op.varying[i] |= 1 << axis;
            }
        }
        if (op.varying != assumed) continue;
        op.body = graph.finish(outputs);
        return addNode(op, followedBy(inputs, captured));
    }
}

Vars repeat(Var iterations, Vars carried, const Vars& scanned, const Body& body) {
    constexpr int64_t kMaxUnrolled = 4;
    const int64_t count = iterations.constant() ? iterations.constant()->integer(0) : 0;
    if (count < 1 || count > kMaxUnrolled) {
        return loop(iterations, truth(iterations.builder()), carried, scanned,
                    [&](Subgraph& graph) { return followedBy({truth(graph.builder())}, body(graph)); });
    }
    std::vector<Vars> stacks;
    for (int64_t iteration = 0; iteration < count; ++iteration) {
        Vars inputs = followedBy({iterations.integer(iteration)}, carried);
        for (const Var& whole : scanned) inputs.push_back(pick(whole, 0, iteration));
        Subgraph graph(iterations.builder(), inputs);
        const Vars outputs = body(graph);
        if (outputs.size() < carried.size()) invalid("the body has too few outputs");
        std::copy_n(outputs.begin(), carried.size(), carried.begin());
        stacks.resize(outputs.size() - carried.size());
        for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(outputs[carried.size() + i]);
    }
    for (const Vars& slices : stacks) carried.push_back(stack(slices, 0));
    return carried;
}

Var forAxis(Var axis, int64_t rank, const Vars& inputs, const std::function<Var(const Vars&, int64_t)>& lower) {
    axis = gather(axis.integers(axesOf(rank)), 0, {toScalar(axis)});
    if (axis.constant() || rank == 1) return lower(inputs, rank == 1 ? 0 : axis.constant()->integer(0));

    return branch(
        equal(axis, axis.integer(rank - 1)), [&](Subgraph& graph) { return Vars{lower(graph(inputs), rank - 1)}; },
        [&](Subgraph& graph) { return Vars{forAxis(graph(axis), rank - 1, graph(inputs), lower)}; })[0];
}

Var squeezeOnes(Var x) {
    Axes ones;
    Var isRight = cast(x.integers({1}), DataType::Bool);
    for (const int64_t axis : axesOf(x.rank())) {
        if (x.shape()[axis] == 1) ones.push_back(axis);
        if (!x.shape()[axis].isNumber()) isRight = isRight && !equal(x.size(axis), 1);
    }
    return branch(
        isRight, [&](Subgraph& graph) { return Vars{squeeze(graph(x), ones)}; },
        [&](Subgraph& /*graph*/) -> Vars {
            invalid("it needs axes, or a fixed shape, to squeeze a dynamic axis of {}", toText(x.shape()));
        })[0];
}

}  // namespace minnow::impl::composite
