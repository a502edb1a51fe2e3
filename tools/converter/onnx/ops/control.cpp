#include <algorithm>

#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/scope.hpp"

#include "onnx.pb.h"

namespace minnow::impl::onnx {
namespace {

Items ifOp(SourceNode& n) {
    const auto armOf = [](const GraphProto* graph) { return [graph](Scope& scope) { return scope.lower(*graph); }; };
    const Scope::Fork arms{n[0], &n.graph("then_branch"), &n.graph("else_branch")};
    try {
        return n.scope().branch(arms.condition, armOf(arms.yes), armOf(arms.no));
    } catch (const RanksDiffer&) {
        throw Scope::Fork(arms);
    }
}

Var truth(SourceNode& n) { return {n.builder(), n.builder().scalar(1, DataType::Bool)}; }

/// One trip of a Loop: (whether to go on, carried..., slices to stack...).
Items loopTrip(SourceNode& n, Subgraph& graph, Var trip, Items carried) {
    const GraphProto& body = n.graph("body");
    if (body.input_size() != std::ssize(carried) + 2 ||
        body.output_size() <= std::max<int64_t>(std::ssize(carried), n.outputCount()))
        invalid("the body does not fit its inputs and outputs");
    const bool isList = body.input(0).type().tensor_type().shape().dim_size() == 1;
    carried.insert(carried.begin(), {isList ? toList(trip) : trip, graph(truth(n))});
    Items outputs = Scope(n.scope(), graph).lower(body, carried);
    if (!n.optional(1)) outputs[0] = graph(truth(n));
    return outputs;
}

/// A sequence cannot cross a Loop, so one that carries any is written out trip by trip.
Items unrollLoop(SourceNode& n, Var trips, Var condition, Items carried) {
    constexpr int64_t kMostTrips = 4096;
    const auto known = [](Var value) {
        if (!value.constant()) unsupported("a Loop that carries a sequence needs a fixed number of trips");
        return toScalar(value).constant()->integer(0);
    };
    std::vector<Vars> stacks(std::max<int64_t>(n.outputCount() - std::ssize(carried), 0));
    for (int64_t trip = 0; trip < known(trips) && known(condition) != 0; ++trip) {
        if (trip == kMostTrips) unsupported("a Loop that carries a sequence may make at most {} trips", kMostTrips);
        Subgraph inlined(n.builder(), {});
        const Items outputs = loopTrip(n, inlined, trips.integer(trip), carried);
        condition = outputs[0].tensor();
        std::copy_n(outputs.begin() + 1, carried.size(), carried.begin());
        for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(outputs[1 + carried.size() + i].tensor());
    }
    for (const Vars& slices : stacks) carried.emplace_back(stack(slices, 0));
    return carried;
}

Items loopOp(SourceNode& n) {
    const Var condition = n.optional(1).value_or(truth(n));
    const Var trips = n.optional(0).value_or(condition.integer(kEnd));
    Items carried;
    for (int i = 2; i < n.inputCount(); ++i) carried.push_back(n.item(i));
    if (std::ranges::count(carried, Item::Kind::Tensor, &Item::kind) < std::ssize(carried))
        return unrollLoop(n, trips, condition, carried);
    return loop(trips, condition, carried.tensors(), {}, [&](Subgraph& graph) {
        Items own;
        for (size_t i = 0; i < carried.size(); ++i) own.emplace_back(graph.input(1 + i));
        return loopTrip(n, graph, graph.input(0), own).tensors();
    });
}

Vars inputsOf(const Subgraph& graph, size_t count) {
    Vars inputs;
    for (size_t i = 1; i <= count; ++i) inputs.push_back(graph.input(i));
    return inputs;
}

Vars scan(SourceNode& n, const Scope& scope, const Vars& inputs) {
    const int64_t count = n.integer("num_scan_inputs");
    const int64_t states = std::ssize(inputs) - count;
    if (count < 1 || states < 0) invalid("it cannot scan {} of {} inputs", count, inputs.size());
    const auto entry = [&](std::string_view name, int64_t index) {
        const Sizes list = n.integers(name, Sizes(index + 1, 0));
        if (index >= std::ssize(list)) invalid("the {} are too few", name);
        return list[index];
    };
    const auto inOrder = [&](Var x, std::string_view name, int64_t index) {
        const int64_t direction = entry(name, index);
        if (direction != 0 && direction != 1) invalid("the {} must be 0 or 1", name);
        return direction == 1 ? flip(x, 0) : x;
    };
    Vars scanned;
    for (int64_t i = 0; i < count; ++i) {
        scanned.push_back(inOrder(moveAxis(inputs[states + i], entry("scan_input_axes", i), 0),
                                  n.opset() < 9 ? "directions" : "scan_input_directions", i));
    }
    Vars results = repeat(scanned[0].size(0), {inputs.begin(), inputs.begin() + states}, scanned, [&](Subgraph& graph) {
        return Scope(scope, graph).lower(n.graph("body"), inputsOf(graph, inputs.size())).tensors();
    });
    for (int64_t i = 0; states + i < std::ssize(results); ++i) {
        results[states + i] =
            moveAxis(inOrder(results[states + i], "scan_output_directions", i), 0, entry("scan_output_axes", i));
    }
    return results;
}

/// In opset 8, every input has a batch axis first.
Items scanOp(SourceNode& n) {
    if (n.opset() >= 9) return scan(n, n.scope(), n.inputs());
    if (n.optional(0)) unsupported("sequence_lens is not supported");
    Vars inputs{n[1]};
    for (int i = 2; i < n.inputCount(); ++i) inputs.push_back(n[i]);
    return repeat(n[1].size(0), {}, inputs,
                  [&](Subgraph& graph) { return scan(n, Scope(n.scope(), graph), inputsOf(graph, inputs.size())); });
}

constexpr Lowering kLowerings[] = {
    {"If", ifOp},
    {"Loop", loopOp},
    {"Scan", scanOp},
};

}  // namespace

Lowerings controlOps() { return kLowerings; }

}  // namespace minnow::impl::onnx
