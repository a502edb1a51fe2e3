// Lowers the Sequence and Optional ops. With a known length and position they only rearrange a list of Vars. Otherwise
// they work on the stacks of sequences.hpp.

#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/scope.hpp"
#include "converter/onnx/sequences.hpp"

namespace minnow::impl::onnx {
namespace {

Var lengthOf(SourceNode& n, const Item& sequence) {
    if (sequence.kind == Item::Kind::Stack) return toScalar(sequence.parts[0].size(0));
    return n.constant(Tensor::ofIntegers(DataType::Int64, {}, {std::ssize(sequence.sequence())}));
}

/// Returns whether the length of the node's sequence, and the position in this input, are both known at conversion.
bool isKnown(SourceNode& n, int input) {
    return n.item(0).kind != Item::Kind::Stack && (!n.optional(input) || n[input].constant());
}

/// Returns the constant position in this input, or `fallback`, counted from the start. An `extra` of 1 allows the
/// position after the last.
int64_t knownIndex(SourceNode& n, int input, int64_t fallback, int64_t extra = 0) {
    const int64_t count = std::ssize(n.item(0).sequence());
    const int64_t index = n.optional(input) ? toScalar(n[input]).constant()->integer(0) : fallback;
    if (index < -count || index >= count + extra) invalid("a sequence of {} has no position {}", count, index);
    return index < 0 ? index + count : index;
}

/// Returns a dynamic position counted from the start of a sequence of this length. One out of range fails the run.
Var dynamicIndex(Var position, Var length, int64_t extra = 0) {
    position = toScalar(toInteger(position));
    const Var index = select(position < 0, position + length, position);
    return gather(iota(length + length.integer(extra)), 0, {select(index < 0, position - 1, index)});
}

Items sequenceAt(SourceNode& n) {
    const Var position = n[1];
    return isKnown(n, 1) ? n.item(0).parts[knownIndex(n, 1, 0)] : elementAt(toStack(n.item(0)), position);
}

Items sequenceInsert(SourceNode& n) {
    if (isKnown(n, 2)) {
        Vars parts = n.item(0).sequence();
        parts.insert(parts.begin() + knownIndex(n, 2, std::ssize(parts), 1), n[1]);
        return sequenceOf(parts);
    }
    const Var length = lengthOf(n, n.item(0));
    const Item appended = joinedStack(n.item(0), sequenceOf({n[1]}));
    if (!n.optional(2)) return appended;
    const Var index = dynamicIndex(n[2], length, 1);
    const Var all = iota(length + 1);
    return elementsAt(appended, select(equal(all, index), length, all - toInteger(index < all)));
}

Items sequenceErase(SourceNode& n) {
    if (isKnown(n, 1)) {
        Vars parts = n.item(0).sequence();
        parts.erase(parts.begin() + knownIndex(n, 1, -1));
        return sequenceOf(parts);
    }
    const Var length = lengthOf(n, n.item(0));
    const Var index = dynamicIndex(n.optional(1).value_or(length.integer(-1)), length);
    const Var kept = iota(maximum(length - 1, 0));
    return elementsAt(toStack(n.item(0)), kept + toInteger(index <= kept));
}

Items sequenceEmpty(SourceNode& n) {
    n.type("dtype", DataType::Float32);
    return sequenceOf({});
}

Items splitToSequence(SourceNode& n) {
    const Var x = n[0];
    const int64_t axis = n.integer("axis", 0);
    const bool keeps = n.flag("keepdims", true) || n.optional(1);
    const Var size = toInteger(n.optional(1).value_or(x.integer(1)));
    if (size.rank() == 1) return isStatic(size.shape()) ? sequenceOf(split(x, axis, size)) : stackOfRuns(x, axis, size);
    const Var count = (x.size(axis) + (size - 1)) / size;
    if (!count.constant()) {
        if (!size.constant() || size.constant()->integer(0) != 1)
            return stackOfRuns(x, axis, minimum(x.size(axis) - iota(count) * size, size));
        const Var slices = moveAxis(x, axis, 0);
        return stackOfSlices(keeps ? unsqueeze(slices, {1 + x.axis(axis)}) : slices);
    }
    Vars parts;
    for (int64_t i = 0; i < count.constant()->integer(0); ++i)
        parts.push_back(keeps ? slice(x, axis, size * x.integer(i), size * x.integer(i + 1)) : pick(x, axis, i));
    return sequenceOf(parts);
}

Items concatFromSequence(SourceNode& n) {
    const Item sequence = n.item(0);
    if (sequence.kind == Item::Kind::Stack) return concatElements(sequence, n.integer("axis"), n.flag("new_axis"));
    return (n.flag("new_axis") ? stack : concat)(sequence.sequence(), n.integer("axis"));
}

/// Returns what the body of a SequenceMap gives for the elements at a position.
Vars mapElements(SourceNode& n, Subgraph& graph, Var position) {
    Items arguments;
    for (int k = 0; k < n.inputCount(); ++k) {
        Item input = n.item(k);
        if (input.kind == Item::Kind::Sequence && position.constant()) {
            const int64_t index = position.constant()->integer(0);
            if (std::ssize(input.parts) <= index) invalid("its sequences differ in length");
            input = input.parts[index];
        }
        input.parts = graph(input.parts);
        arguments.emplace_back(input.isSequence() ? elementAt(toStack(input), position) : input.tensor());
    }
    return Scope(n.scope(), graph).lower(n.graph("body"), arguments).tensors();
}

Items sequenceMap(SourceNode& n) {
    Items results;
    results.resize(n.outputCount(), sequenceOf({}));
    if (std::ssize(n.graph("body").output) < n.outputCount()) invalid("the body has too few outputs");
    const Var length = lengthOf(n, n.item(0));
    if (n.item(0).kind == Item::Kind::Stack) {
        const Var always = cast(length.integer(1), DataType::Bool);
        return loopOverItems(length, always, results, [&](Subgraph& graph, const Items& carried) {
            const Vars mapped = mapElements(n, graph, graph.input(0));
            Items next = graph(always);
            for (size_t k = 0; k < carried.size(); ++k)
                next.push_back(joinedStack(carried[k], sequenceOf({mapped[k]})));
            return next;
        });
    }
    for (int64_t i = 0; i < length.constant()->integer(0); ++i) {
        Subgraph inlined(n.builder(), {});
        const Vars mapped = mapElements(n, inlined, length.integer(i));
        for (size_t k = 0; k < results.size(); ++k) results[k].parts.push_back(mapped[k]);
    }
    return results;
}

Items optional(SourceNode& n) {
    n.ignore("type");
    return n.item(0);
}

}  // namespace

const Lowerings kSequenceOps = {
    {"ConcatFromSequence", concatFromSequence},
    {"Optional", optional},
    {"OptionalGetElement", [](SourceNode& n) -> Items { return n.item(0); }},
    {"OptionalHasElement",
     [](SourceNode& n) -> Items {
         return n.constant(Tensor::ofIntegers(DataType::Bool, {}, {n.item(0).kind != Item::Kind::Nothing}));
     }},
    {"SequenceAt", sequenceAt},
    {"SequenceConstruct", [](SourceNode& n) -> Items { return sequenceOf(n.inputs()); }},
    {"SequenceEmpty", sequenceEmpty},
    {"SequenceErase", sequenceErase},
    {"SequenceInsert", sequenceInsert},
    {"SequenceLength", [](SourceNode& n) -> Items { return lengthOf(n, n.item(0)); }},
    {"SequenceMap", sequenceMap},
    {"SplitToSequence", splitToSequence},
};

}  // namespace minnow::impl::onnx
