// Shape inference for If and Loop. These rules look into subgraphs, so they live with the graph and not among the other
// rules in core/ops.

#include "core/graph/graph.hpp"
#include "core/ops/rules.hpp"

namespace minnow::impl {
namespace {

std::vector<TensorType> typesOf(const Graph& graph, const std::vector<Port>& ports) {
    std::vector<TensorType> types;
    for (const Port& port : ports) types.push_back({graph.values[port.value].type, graph.values[port.value].shape});
    return types;
}

bool isTrue(const Operand& condition) { return condition.elements == std::vector<Dim>{1}; }

/// Returns whether the size means something outside the subgraph, and so is the same in every iteration of a Loop.
bool isKnownOutside(const Dim& size, Operands inputs) {
    const auto hasIt = [&](const Operand* input) { return std::ranges::count(input->shape, size) > 0; };
    return size.text().find('?') == std::string::npos || std::ranges::any_of(inputs, hasIt);
}

std::vector<TensorType> rule(const If& op, Operands inputs) {
    expectOne(*inputs[0], DataType::Bool, "condition");
    const Graph& yes = op.thenBranch->failure.empty() ? *op.thenBranch : *op.elseBranch;
    const Graph& no = op.elseBranch->failure.empty() ? *op.elseBranch : yes;
    std::vector<TensorType> results = typesOf(yes, yes.outputs);
    const std::vector<TensorType> others = typesOf(no, no.outputs);
    if (results.size() != others.size()) invalid("the branches differ in their number of outputs");
    for (size_t i = 0; i < results.size(); ++i) {
        Shape& shape = results[i].shape;
        if (results[i].type != others[i].type) invalid("the branches differ in the type of output {}", i);
        const Shape& other = others[i].shape;
        const bool ranksDiffer = shape.size() != other.size() || hasAnyRank(shape) || hasAnyRank(other);
        if (other.size() > shape.size()) shape = other;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            if ((!ranksDiffer && shape[axis] != other[axis]) || !isKnownOutside(shape[axis], inputs))
                shape[axis] = unknownSize();
        }
        if (ranksDiffer) shape[0] = Dim::symbol(kAnyRank);
    }
    return results;
}

std::vector<TensorType> rule(const Loop& op, Operands inputs) {
    const std::vector<TensorType> taken = subgraphInputs(op, inputs);
    expectOne(*inputs[0], DataType::Int64, "trip count");
    expectOne(*inputs[1], DataType::Bool, "condition");
    const Graph& body = *op.body;
    if (body.outputs.size() <= op.varying.size()) invalid("the body has too few outputs");
    const Value& condition = body.values[body.outputs[0].value];
    expectOne(condition, DataType::Bool, "body's condition");

    const bool isCounted = isTrue(*inputs[1]) && isTrue(condition) && inputs[0]->elements;
    const Dim tripCount = isCounted ? sizeFrom(max(inputs[0]->elements->at(0), Dim(0))) : unknownSize();
    std::vector<TensorType> results = typesOf(body, body.outputs);
    for (size_t i = 1; i < results.size(); ++i) {
        Shape& shape = results[i].shape;
        if (hasAnyRank(shape)) unsupported("the rank of the body's output {} is not fixed", i);
        if (i <= op.varying.size()) {
            const auto fits = [](const Dim& in, const Dim& out) { return !differ(in, out); };
            if (results[i].type != taken[i].type || !std::ranges::equal(taken[i].shape, shape, fits)) {
                unsupported("the body turns {} {} into {} {}", nameOf(taken[i].type), toText(taken[i].shape),
                            nameOf(results[i].type), toText(shape));
            }
            shape = taken[i].shape;
            continue;
        }
        if (bitsOf(results[i].type) < 8) unsupported("{} cannot be stacked", nameOf(results[i].type));
        std::ranges::replace_if(shape, [&](const Dim& size) { return !isKnownOutside(size, inputs); }, unknownSize());
        shape.insert(shape.begin(), tripCount);
    }
    return {results.begin() + 1, results.end()};
}

}  // namespace

std::vector<TensorType> subgraphInputs(const Op& op, Operands inputs) {
    const auto* loop = std::get_if<Loop>(&op);
    const int64_t carried = loop ? std::ssize(loop->varying) : 0;
    const int64_t scanned = loop ? loop->scanned : 0;
    const int64_t first = loop ? 2 : 1;
    if (scanned < 0 || scanned > std::ssize(inputs) - first - carried) invalid("it has too few inputs");
    std::vector<TensorType> types;
    if (loop) types.push_back({DataType::Int64, {}});
    for (int64_t i = 0; first + i < std::ssize(inputs); ++i) {
        Shape shape = inputs[first + i]->shape;
        for (size_t axis = 0; i < carried && axis < shape.size(); ++axis) {
            if ((loop->varying[i] >> axis & 1) != 0) shape[axis] = unknownSize();
        }
        if (i >= carried && i < carried + scanned) {
            if (shape.empty() || bitsOf(inputs[first + i]->type) < 8) invalid("input {} cannot be scanned", first + i);
            shape.erase(shape.begin());
        }
        types.push_back({inputs[first + i]->type, shape});
    }
    return types;
}

std::vector<TensorType> controlFlowTypes(const Op& op, Operands inputs) {
    return isA<If>(op) ? rule(std::get<If>(op), inputs) : rule(std::get<Loop>(op), inputs);
}

}  // namespace minnow::impl
