#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/scope.hpp"
#include "onnx.pb.h"

namespace minnow::impl::onnx {
namespace {

Item sequenceOf(Vars parts) { return {Item::Kind::Sequence, std::move(parts)}; }

/// The place that an input names among `count`, or `fallback`. `extra` allows the place after the last.
int64_t placeOf(SourceNode& n, int input, int64_t fallback, int64_t extra = 0) {
    const int64_t count = std::ssize(n.item(0).sequence());
    if (n.optional(input) && !n[input].constant()) unsupported("the position must be constant");
    const int64_t place = n.optional(input) ? toScalar(n[input]).constant()->integer(0) : fallback;
    if (place < -count || place >= count + extra) invalid("a sequence of {} has no position {}", count, place);
    return place < 0 ? place + count : place;
}

Items sequenceAt(SourceNode& n) {
    const Vars parts = n.item(0).sequence();
    return n[1].constant() ? parts[placeOf(n, 1, 0)] : gather(stack(parts, 0), 0, {toScalar(n[1])});
}

Items sequenceInsert(SourceNode& n) {
    Vars parts = n.item(0).sequence();
    parts.insert(parts.begin() + placeOf(n, 2, std::ssize(parts), 1), n[1]);
    return sequenceOf(parts);
}

Items sequenceErase(SourceNode& n) {
    Vars parts = n.item(0).sequence();
    parts.erase(parts.begin() + placeOf(n, 1, -1));
    return sequenceOf(parts);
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
    if (size.rank() == 1) return sequenceOf(split(x, axis, size));
    const Constant count = ((x.size(axis) + size - 1) / size).constant();
    if (!count) unsupported("the number of parts must be fixed, and the input is {}", toText(x.shape()));
    Vars parts;
    for (int64_t i = 0; i < count->integer(0); ++i) {
        parts.push_back(keeps ? slice(x, axis, size * x.integer(i), size * x.integer(i + 1)) : pick(x, axis, i));
    }
    return sequenceOf(parts);
}

Items sequenceMap(SourceNode& n) {
    Items results;
    results.resize(n.outputCount(), sequenceOf({}));
    const GraphProto& body = n.graph("body");
    if (body.output_size() < n.outputCount()) invalid("the body has too few outputs");
    for (size_t i = 0; i < n.item(0).sequence().size(); ++i) {
        Items arguments;
        for (int k = 0; k < n.inputCount(); ++k) {
            const Item input = n.item(k);
            if (input.kind == Item::Kind::Sequence && input.parts.size() <= i)
                invalid("its sequences differ in length");
            arguments.emplace_back(input.kind == Item::Kind::Sequence ? input.parts[i] : n[k]);
        }
        Subgraph inlined(n.builder(), {});
        const Items outputs = Scope(n.scope(), inlined).lower(body, arguments);
        for (size_t k = 0; k < results.size(); ++k) results[k].parts.push_back(outputs[k].tensor());
    }
    return results;
}

Items optional(SourceNode& n) {
    n.ignore("type");
    return n.item(0);
}

constexpr Lowering kLowerings[] = {
    {"ConcatFromSequence",
     [](SourceNode& n) -> Items {
         return (n.flag("new_axis") ? stack : concat)(n.item(0).sequence(), n.integer("axis"));
     }},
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
    {"SequenceLength",
     [](SourceNode& n) -> Items {
         return n.constant(Tensor::ofIntegers(DataType::Int64, {}, {std::ssize(n.item(0).sequence())}));
     }},
    {"SequenceMap", sequenceMap},
    {"SplitToSequence", splitToSequence},
};

}  // namespace

Lowerings sequenceOps() { return kLowerings; }

}  // namespace minnow::impl::onnx
