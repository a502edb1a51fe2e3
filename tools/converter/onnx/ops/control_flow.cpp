// Lowers If, Scan and Loop. Each subgraph is lowered in a Scope of its own, into the body of an If or Loop primitive. A
// Loop that carries sequences is unrolled where possible.

#include <algorithm>
#include <utility>

#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/scope.hpp"
#include "converter/onnx/sequences.hpp"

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
        return Scope(scope, graph).lower(n.graph("body"), graph.loopInputs(inputs.size())).tensors();
    });
    for (int64_t i = 0; states + i < std::ssize(results); ++i) {
        results[states + i] =
            moveAxis(inOrder(results[states + i], "scan_output_directions", i), 0, entry("scan_output_axes", i));
    }
    return results;
}

/// Lowers Scan. In opset 8 every input has a leading batch axis, which becomes an outer loop.
Items scanOp(SourceNode& n) {
    if (n.opset() >= 9) return scan(n, n.scope(), n.inputs());
    if (n.optional(0)) unsupported("sequence_lens is not supported");
    Vars inputs{n[1]};
    for (int i = 2; i < n.inputCount(); ++i) inputs.push_back(n[i]);
    return repeat(n[1].size(0), {}, inputs,
                  [&](Subgraph& graph) { return scan(n, Scope(n.scope(), graph), graph.loopInputs(inputs.size())); });
}

Var truth(SourceNode& n) { return {n.builder(), n.builder().scalar(1, DataType::Bool)}; }

/// Lowers one iteration of a Loop's body, and returns (condition, carried items..., scan outputs...).
Items iterate(SourceNode& n, Subgraph& graph, Var number, Items carried) {
    const GraphProto& body = n.graph("body");
    const bool isList = body.input[0].type.tensorType->shape->dim.size() == 1;
    const size_t count = carried.size();
    carried.insert(carried.begin(), {isList ? toList(number) : number, graph(truth(n))});
    Items outputs = Scope(n.scope(), graph).lower(body, carried);
    outputs[0] = n.optional(1) ? outputs[0].tensor() : graph(truth(n));
    for (size_t i = 1 + count; i < outputs.size(); ++i) outputs[i] = outputs[i].tensor();
    return outputs;
}

/// Unrolls a Loop, so that its sequences keep known lengths. Returns nothing unless the loop is known to end within
/// kMaxIterations.
std::optional<Items> unroll(SourceNode& n, Var iterations, Var condition, Items carried) {
    constexpr int64_t kMaxIterations = 4096;
    if (!iterations.constant()) return std::nullopt;
    const int64_t count = toScalar(iterations).constant()->integer(0);
    if (count > kMaxIterations && count < INT32_MAX) return std::nullopt;
    std::vector<Vars> stacks(std::max<int64_t>(n.outputCount() - std::ssize(carried), 0));
    for (int64_t i = 0; i < count; ++i) {
        if (!condition.constant() || i == kMaxIterations) return std::nullopt;
        if (toScalar(condition).constant()->integer(0) == 0) break;
        Subgraph inlined(n.builder(), {});
        const Items outputs = iterate(n, inlined, iterations.integer(i), carried);
        condition = outputs[0].tensor();
        std::copy_n(outputs.begin() + 1, carried.size(), carried.begin());
        for (size_t k = 0; k < stacks.size(); ++k) stacks[k].push_back(outputs[1 + carried.size() + k].tensor());
    }
    if (!stacks.empty() && stacks[0].empty()) return std::nullopt;
    for (const Vars& slices : stacks) carried.emplace_back(stack(slices, 0));
    return carried;
}

int64_t countReads(const GraphProto& graph, std::string_view name) {
    int64_t count = std::ranges::count(graph.output, name, &ValueInfoProto::name);
    for (const NodeProto& node : graph.node) {
        count += std::ranges::count(node.input, name);
        for (const AttributeProto& attribute : node.attribute) count += countReads(*attribute.g, name);
    }
    return count;
}

/// Returns whether the body does nothing with the sequence that it carries at `index` but append one element.
bool onlyAppends(const GraphProto& body, int index) {
    const std::string_view before = body.input[2 + index].name;
    const std::string_view after = body.output[1 + index].name;
    const auto appends = [&](const NodeProto& node) {
        return qualifiedOp(node) == "SequenceInsert" && std::ssize(node.input) == 2 && node.input[0] == before &&
               std::ssize(node.output) == 1 && node.output[0] == after;
    };
    return std::ranges::any_of(body.node, appends) && countReads(body, before) == 1 && countReads(body, after) == 1;
}

/// Returns whether a size is the same in every iteration. One that could change has a symbol with a "?" from the
/// builder.
bool isLoopInvariant(const Dim& size) { return size.text().find('?') == std::string::npos; }

/// loopAndCollect() throws this for a sequence whose new elements cannot be stacked, as when their shape may change.
struct Uncollected {
    int index;
};

/// Builds a Loop that does not carry the sequences at the positions `collected`, since that would copy them in each
/// iteration. Their new elements become scan outputs, which are appended after the loop.
Items loopAndCollect(SourceNode& n, Var iterations, Var condition, const Items& carried,
                     const std::vector<int>& collected) {
    Items first = carried;
    for (const int i : collected) first[i] = sequenceOf({});
    Items results = loopOverItems(iterations, condition, first, [&](Subgraph& graph, const Items& own) {
        Items next = iterate(n, graph, graph.input(0), own);
        for (const int i : collected) {
            const Vars added = std::exchange(next[1 + i], sequenceOf({})).sequence();
            if (added.size() != 1) throw Uncollected{i};
            const Var element = added[0];
            if (bitsOf(element.type()) < 8 || !std::ranges::all_of(element.shape(), isLoopInvariant))
                throw Uncollected{i};
            next.emplace_back(element);
        }
        return next;
    });
    auto stacked = results.end() - std::ssize(collected);
    for (const int i : collected) results[i] = joinedStack(carried[i], stackOfSlices(stacked++->tensor()));
    return results;
}

Items loopOp(SourceNode& n) {
    const Var condition = n.optional(1).value_or(truth(n));
    const Var iterations = n.optional(0).value_or(condition.integer(kEnd));
    Items carried;
    for (int i = 2; i < n.inputCount(); ++i) carried.push_back(n.item(i));
    const GraphProto& body = n.graph("body");
    if (std::ssize(body.input) != std::ssize(carried) + 2 ||
        std::ssize(body.output) <= std::max<int64_t>(std::ssize(carried), n.outputCount()))
        invalid("the body does not fit its inputs and outputs");
    if (std::ranges::count(carried, Item::Kind::Tensor, &Item::kind) < std::ssize(carried)) {
        if (std::optional<Items> results = unroll(n, iterations, condition, carried)) return *results;
    }
    std::vector<int> collected;
    for (int i = 0; i < std::ssize(carried); ++i) {
        if (carried[i].isSequence() && onlyAppends(body, i)) collected.push_back(i);
    }
    for (;;) {
        try {
            return loopAndCollect(n, iterations, condition, carried, collected);
        } catch (const Uncollected& sequence) {
            std::erase(collected, sequence.index);
        }
    }
}

}  // namespace

const Lowerings kControlFlowOps = {
    {"If", ifOp},
    {"Loop", loopOp},
    {"Scan", scanOp},
};

}  // namespace minnow::impl::onnx
