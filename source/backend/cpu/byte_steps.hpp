#pragma once

#include <array>

#include "backend/cpu/microkernels.hpp"
#include "core/session/expression.hpp"

namespace minnow::impl::cpu {

/// Neighbouring steps of an expression that take bytes to bytes, and run as one.
struct ByteSteps {
    int first;
    int end;
    Expression::Argument a;
    /// With a second argument they are a ByteBlock, whose grids and bounds are here. Else they are a table.
    std::optional<Expression::Argument> b{};
    ByteBlock block{};
    std::array<uint8_t, 256> table{};
};

/// Those from the step `first` on, in order.
std::vector<ByteSteps> findByteSteps(const Expression& expression, int first);

/// That of a Quantize to uint8 or a Dequantize from it, whichever is asked for, if it is fixed.
std::optional<Grid> gridOf(const Expression::Step& step, Function function);

/// Whether the step is a Relu, or a Clip to fixed bounds. Those are then set.
bool matchClamp(const Expression::Step& step, float& low, float& high);

/// Whether its inverse is a normal number too, and its zero point a byte.
bool isUsable(Grid grid);

}  // namespace minnow::impl::cpu
