#pragma once

#include <array>

#include "backend/cpu/microkernels.hpp"
#include "core/schedule/expression.hpp"

namespace minnow::impl::cpu {

/// Neighbouring steps of an expression that take bytes to bytes, and run as one.
struct Int8Steps {
    int first;
    int end;
    Expression::Argument a;
    /// With a second argument they are a Int8Block, whose grids and bounds are here. Else they are a table.
    std::optional<Expression::Argument> b{};
    Int8Block block{};
    std::array<uint8_t, 256> table{};
};

/// Those from the step `first` on, in order.
std::vector<Int8Steps> findInt8Steps(const Expression& expression, int first);

/// That of a Quantize to uint8 or a Dequantize from it, whichever is asked for, if it is fixed.
std::optional<QuantParams> quantParamsOf(const Expression::Step& step, Function function);

/// Whether the step is a Relu, or a Clip to fixed bounds. Those are then set.
bool matchClamp(const Expression::Step& step, float& low, float& high);

/// Whether its inverse is a normal number too, and its zero point a byte.
bool isUsable(QuantParams quant);

}  // namespace minnow::impl::cpu
