#include "core/graph/symbolic_elements.hpp"

#include <algorithm>

#include "core/reference/reference.hpp"

namespace minnow::impl {
namespace {

using Elements = std::vector<Dim>;

std::optional<Dim> applyToDims(Function function, const Dim& a, const Dim& b) {
    switch (function) {
        case Function::Cast: return a;
        case Function::Neg: return a * -1;
        case Function::Add: return a + b;
        case Function::Sub: return a - b;
        case Function::Mul: return a * b;
        case Function::Min: return min(a, b);
        case Function::Max: return max(a, b);
        // Integers round toward 0 and a Dim rounds down: they agree only where nothing is negative.
        case Function::Div: return a.isNonNegative() && b.isNonNegative() ? std::optional(a / b) : std::nullopt;
        default: return std::nullopt;
    }
}

std::optional<Elements> calculate(Function function, Operands inputs, const std::vector<Elements>& known,
                                  const Shape& shape) {
    const Sizes left = Layout::dense(inputs.front()->shape).broadcast(shape).offsets();
    const Sizes right = Layout::dense(inputs.back()->shape).broadcast(shape).offsets();
    Elements result;
    for (size_t i = 0; i < left.size(); ++i) {
        const std::optional<Dim> element = applyToDims(function, known.front()[left[i]], known.back()[right[i]]);
        if (!element) return std::nullopt;
        result.push_back(*element);
    }
    return result;
}

/// An op that only moves elements runs on their positions in a table instead.
std::optional<Elements> rearrange(const Op& op, Operands inputs, const std::vector<Elements>& known) {
    Elements table;
    std::vector<Tensor> tensors;
    tensors.reserve(inputs.size());
    std::vector<const Tensor*> arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
        Sizes values;
        if (i == 0 || isA<Concat>(op)) {
            for (const Dim& element : known[i]) {
                values.push_back(std::ssize(table));
                table.push_back(element);
            }
        } else if (isStatic(known[i])) {
            values = evaluate(known[i]);
        } else {
            return std::nullopt;
        }
        tensors.push_back(Tensor::ofIntegers(DataType::Int64, evaluate(inputs[i]->shape), values));
        arguments.push_back(&tensors.back());
    }
    Elements result;
    for (const int64_t position : reference::compute(op, arguments).integers()) result.push_back(table[position]);
    return result;
}

}  // namespace

std::optional<Elements> symbolicElements(const Op& op, Operands inputs, const TensorType& result) {
    if (isA<ShapeOf>(op)) return inputs[0]->shape;
    if (result.type != DataType::Int64 && result.type != DataType::Int32) return std::nullopt;
    std::vector<Elements> known;
    for (const Operand* input : inputs) {
        const std::optional<Elements>& elements = input->elements;
        if (!elements || std::ranges::any_of(*elements, &Dim::dependsOnElements)) return std::nullopt;
        known.push_back(*elements);
    }
    if (const auto* elementwise = std::get_if<Elementwise>(&op)) {
        return calculate(elementwise->function, inputs, known, result.shape);
    }
    return isStridedView(op) || isA<Reshape, Concat, Gather>(op) ? rearrange(op, inputs, known) : std::nullopt;
}

}  // namespace minnow::impl
