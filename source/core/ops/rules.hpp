// The checks that shape rules are written with. The rules of the primitives, those of If and Loop, and some of the
// converter's lowerings share them. Other code uses inferTypes() in shape_rules.hpp.

#pragma once

#include <algorithm>

#include "core/base/error.hpp"
#include "core/ops/shape_rules.hpp"

namespace minnow::impl {

/// Returns whether two sizes are known to differ. Different expressions may yet be equal, so they pass, and the check
/// is repeated on numbers at each resize.
inline bool differ(const Dim& a, const Dim& b) { return a.isNumber() && b.isNumber() && a != b; }

inline void expectCount(Operands inputs, size_t count) {
    if (inputs.size() != count) invalid("it takes {} inputs, not {}", count, inputs.size());
}

inline void expectOneType(Operands inputs) {
    for (const Operand* input : inputs) {
        if (input->type != inputs[0]->type)
            invalid("the types {} and {} differ", nameOf(inputs[0]->type), nameOf(input->type));
    }
}

inline void expectAxes(Axes axes, const Shape& shape) {
    std::ranges::sort(axes);
    const bool inRange = axes.empty() || (axes.front() >= 0 && axes.back() < std::ssize(shape));
    if (!inRange || std::ranges::adjacent_find(axes) != axes.end())
        invalid("the axes {} are not distinct axes of a tensor of rank {}", toText(axes), shape.size());
}

inline const std::vector<Dim>& listOf(const Operand& operand) {
    if (!operand.elements || operand.shape.size() != 1) invalid("sizes must come as a list of integers");
    return *operand.elements;
}

/// Returns an element of a list as a size. An element that is computed from data gives unknownSize().
inline Dim sizeFrom(const Dim& element) { return element.dependsOnElements() ? unknownSize() : element; }

inline void expectOne(const Operand& operand, DataType type, std::string_view name) {
    if (operand.type != type || differ(product(operand.shape), 1)) invalid("the {} must be one {}", name, nameOf(type));
}

// fast_rules.cpp has the rules of the fast ops.
TensorType rule(const Softmax& op, Operands inputs);
TensorType rule(const Norm& op, Operands inputs);
TensorType rule(const Attention& op, Operands inputs);
TensorType rule(const Rope& op, Operands inputs);
TensorType rule(const Resize& op, Operands inputs);
TensorType rule(const GridSample& op, Operands inputs);
TensorType rule(const RoiAlign& op, Operands inputs);
TensorType rule(const Recurrent& op, Operands inputs);
TensorType rule(const RealFft& op, Operands inputs);
TensorType rule(const PoolIndices& op, Operands inputs);

}  // namespace minnow::impl
