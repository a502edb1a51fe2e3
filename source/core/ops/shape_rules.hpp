#pragma once

#include <optional>
#include <span>

#include "core/ops/ops.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl {

struct TensorType {
    DataType type = DataType::Float32;
    Shape shape;
};

/// What a shape rule knows of an input.
struct Operand : TensorType {
    /// Present for every input that isShapeInput().
    std::optional<std::vector<Dim>> elements{};
};

using Operands = std::span<const Operand* const>;

/// The most elements that a tensor of shape arithmetic has.
constexpr int64_t kMaxShapeElements = 64;

/// A tensor as an operand, with its elements if `withElements`.
Operand toOperand(const Tensor& tensor, bool withElements);

/// What a rule returns for a size that only numbers, or only running the op, would tell.
Dim unknownSize();

/// Checks the op against its inputs, and gives the types of its outputs. The sizes may be numbers or expressions.
/// If and Loop need their subgraphs for that, so the graph layer passes their rules in as `controlFlow`.
std::vector<TensorType> inferTypes(const Op& op, Operands inputs,
                                   std::vector<TensorType> (*controlFlow)(const Op&, Operands) = nullptr);

/// The layout of a strided view's result, given its shape and the layout of the first input.
Layout viewLayout(const Op& op, Operands inputs, const Shape& result, const Layout& x);

/// The shape that both broadcast to.
Shape broadcastShapes(const Shape& a, const Shape& b);

}  // namespace minnow::impl
