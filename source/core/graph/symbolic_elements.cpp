// Symbolic evaluation of shape arithmetic. The GraphBuilder uses it to follow the elements of small integer tensors, so
// that a Reshape to a computed shape still has known sizes.

#include <algorithm>
#include <array>
#include <limits>

#include "core/graph/graph.hpp"
#include "core/ops/reference/reference.hpp"

namespace minnow::impl {
namespace {

using Elements = std::vector<Dim>;

/// Returns a < b as 1 or 0, if that is known whatever the symbols are.
std::optional<Dim> isLess(const Dim& a, const Dim& b) {
    if ((b - a - 1).isNonNegative()) return 1;
    if ((a - b).isNonNegative()) return 0;
    return std::nullopt;
}

std::optional<Dim> isEqual(const Dim& a, const Dim& b) {
    if (a == b) return 1;
    if (isLess(a, b) == 1 || isLess(b, a) == 1) return 0;
    return std::nullopt;
}

std::optional<Dim> applyToDims(const Elementwise& op, const Dim& a, const Dim& b, const Dim& c) {
    // Integers round toward 0 and a Dim rounds down: they agree only where nothing is negative.
    const bool divides = a.isNonNegative() && b.isNonNegative();
    switch (op.function) {
        case Function::Cast: return op.castTo == DataType::Bool ? isLess(0, a * a) : a;
        case Function::Equal: return isEqual(a, b);
        case Function::Not: return isEqual(a, 0);
        case Function::Less: return isLess(a, b);
        case Function::LessOrEqual: return isLess(a, b + 1);
        case Function::Select: return a == 1 ? b : c;  // A bool that is known is a number.

        case Function::Neg: return a * -1;
        case Function::Add: return a + b;
        case Function::Sub: return a - b;
        case Function::Mul: return a * b;
        case Function::Min: return min(a, b);
        case Function::Max: return max(a, b);
        case Function::Div: return divides ? std::optional(a / b) : std::nullopt;
        case Function::Mod:
        case Function::Fmod: return divides && b.isNumber() && b != 0 ? std::optional(a - a / b * b) : std::nullopt;
        default: return std::nullopt;
    }
}

/// Returns whether the element is safe to calculate with. Exporters write "to the end" as the largest integer, which
/// would overflow a Dim's arithmetic.
bool isSafeOperand(const Dim& element) {
    constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();
    return element.isNumber() ? element.number() >= -kLargest && element.number() <= kLargest
                              : !element.dependsOnElements();
}

Elements calculate(const Elementwise& op, Operands inputs, const std::vector<Elements>& known, const Shape& shape) {
    std::array<Elements, 3> arguments;
    for (size_t i = 0; i < arguments.size(); ++i) {
        const size_t input = std::min(i, inputs.size() - 1);
        for (const int64_t at : Layout::dense(inputs[input]->shape).broadcast(shape).offsets())
            arguments[i].push_back(known[input][at]);
    }
    Elements result;
    for (size_t i = 0; i < arguments[0].size(); ++i) {
        const auto& [a, b, c] = std::tie(arguments[0][i], arguments[1][i], arguments[2][i]);
        const bool isSafe = isSafeOperand(a) && isSafeOperand(b) && isSafeOperand(c);
        result.push_back((isSafe ? applyToDims(op, a, b, c) : std::nullopt).value_or(unknownElement()));
    }
    return result;
}

/// Evaluates an op that only moves elements, by running its reference kernel on their indices in a table.
Elements rearrange(const Op& op, Operands inputs, const std::vector<Elements>& known) {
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
            return {};
        }
        tensors.push_back(Tensor::ofIntegers(DataType::Int64, evaluate(inputs[i]->shape), values));
        arguments.push_back(&tensors.back());
    }
    Elements result;
    for (const int64_t position : reference::compute(op, arguments).integers()) result.push_back(table[position]);
    return result;
}

}  // namespace

Elements symbolicElements(const Op& op, Operands inputs, const TensorType& result) {
    if (isA<ShapeOf>(op)) return inputs[0]->shape;
    if (result.type != DataType::Int64 && result.type != DataType::Int32 && result.type != DataType::Bool) return {};
    std::vector<Elements> known;
    for (const Operand* input : inputs) {
        const Dim count = product(input->shape);
        if (!isStatic(input->shape) || count.number() > kMaxShapeElements) return {};
        known.push_back(input->elements.value_or(Elements(count.number(), unknownElement())));
    }
    if (const auto* elementwise = std::get_if<Elementwise>(&op))
        return calculate(*elementwise, inputs, known, result.shape);
    const auto* reduce = std::get_if<Reduce>(&op);
    if (reduce && reduce->kind == Reduce::Kind::Product && product(result.shape) == 1 &&
        std::ranges::all_of(known[0], isSafeOperand)) {
        return {product(known[0])};
    }
    return isStridedView(op) || isA<Reshape, Concat, Gather>(op) ? rearrange(op, inputs, known) : Elements{};
}

}  // namespace minnow::impl
