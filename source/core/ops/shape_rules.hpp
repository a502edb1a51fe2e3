// Shape and type inference for the primitives. The GraphBuilder runs each rule on symbolic sizes, and a session runs
// the same rule on numbers at each resize.

#pragma once

#include "core/ops/ops.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl {

struct TensorType {
    DataType type = DataType::Float32;
    Shape shape;
};

/// An input as a shape rule sees it: its type, its shape, and sometimes its elements.
struct Operand : TensorType {
    /// The elements are present for every input that isShapeInput().
    std::optional<std::vector<Dim>> elements{};
};

using Operands = std::span<const Operand* const>;

/// Elements are tracked symbolically only for tensors of up to this many.
constexpr int64_t kMaxShapeElements = 64;

/// Describes a tensor as an Operand, with its integer elements if `withElements`.
Operand toOperand(const Tensor& tensor, bool withElements);

/// Describes the op's input tensors as Operands, and returns body(operands).
template <class Body>
auto withOperands(const Op& op, std::span<const Tensor* const> inputs, Body body) {
    std::vector<Operand> operands;
    operands.reserve(inputs.size());
    std::vector<const Operand*> pointers;
    for (size_t i = 0; i < inputs.size(); ++i)
        pointers.push_back(&operands.emplace_back(toOperand(*inputs[i], isShapeInput(op, i))));
    return body(pointers);
}

/// Returns the placeholder that a rule gives for a size that only actual numbers, or only running the op, would tell.
Dim unknownSize();

/// This symbol marks a value of dynamic rank. An output of an If has the rank of the branch that was taken. Where the
/// two differ, its shape has the higher rank, with this symbol as its first size. No node may read such a value, so it
/// can only become an output of the model.
inline constexpr const char* kAnyRank = "?rank";

inline bool hasAnyRank(const Shape& shape) {
    const std::string* name = shape.empty() ? nullptr : shape[0].symbolName();
    return name && *name == kAnyRank;
}

/// Checks the op against its inputs, and gives the types of its outputs. The sizes may be numbers or expressions.
/// If and Loop need their subgraphs for that, so the graph layer passes their rules in as `controlFlow`.
std::vector<TensorType> inferTypes(const Op& op, Operands inputs,
                                   std::vector<TensorType> (*controlFlow)(const Op&, Operands) = nullptr);

/// Returns the layout of a strided view's result, given the result's shape and the layout `x` of the first input.
Layout viewLayout(const Op& op, Operands inputs, const Shape& result, const Layout& x);

/// Returns the shape that a and b broadcast to, and throws if they are incompatible.
Shape broadcastShapes(const Shape& a, const Shape& b);

}  // namespace minnow::impl
