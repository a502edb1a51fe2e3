#pragma once

#include <string>

#include "core/schedule/expression.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl::gpu {

/// Four lanes of one type, as an expression of the kernels' language: a vec4 if the type isHeldAsReal(), else Longs.
struct Lanes {
    std::string text;
    DataType type;
};

/// "vec4" or "Longs".
const char* kindOf(DataType type);

/// Whether kernels have the function for this type.
bool hasFunction(Function function, DataType type);

/// Exactly this value in each lane.
Lanes literal(const Expression::Argument& argument);
Lanes literal(const Tensor& scalar);
inline Lanes literal(float value) { return literal({.real = value}); }

/// As a Cast does.
Lanes converted(const Lanes& x, DataType type);
/// Longs that sort, unsigned, as the values do, with NaN last. Only 64-bit types use the low words.
Lanes keysOf(const Lanes& x);
/// The step's function of these arguments. Each real formula that it calls is added to `formulas`. A Quantize gives
/// its integers as floats, which is how the Dequantize after it takes them.
Lanes applied(const Expression::Step& step, std::vector<Lanes> arguments, std::vector<Function>& formulas);

// Access to a buffer. `index` counts vectors or elements of the type. An element is read into every lane, and
// written, if it has 32 bits or more, from the first.
Lanes readVector(std::string_view binding, std::string_view index, DataType type);
Lanes readElement(std::string_view binding, std::string_view index, DataType type);
std::string writeVector(std::string_view binding, std::string_view index, const Lanes& x);
std::string writeElement(std::string_view binding, std::string_view index, const Lanes& x);

}  // namespace minnow::impl::gpu
