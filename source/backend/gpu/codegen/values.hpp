// Typed expressions in the kernels' language: literals, casts, scalar functions, and buffer reads and writes for every
// data type. The Generator builds accessors from them, and they call helpers in words.kernel and int64.kernel.

#pragma once

#include <string>

#include "core/schedule/expression.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl::gpu {

/// An expression for four values of one type. It is a vec4 if isHeldAsReal(type), and a Longs otherwise.
struct Lanes {
    std::string text;
    DataType type;
};

/// Returns the kernel type that holds four values of `type`: "vec4" or "Longs".
const char* kindOf(DataType type);

/// Returns whether kernels implement the scalar function for this type.
bool hasFunction(Function function, DataType type);

/// Returns a bit-exact literal with the value in every lane.
Lanes literal(const Expression::Argument& argument);
Lanes literal(const Tensor& scalar);
inline Lanes literal(float value) { return literal({.real = value}); }

/// Converts to `type`, with the semantics of Cast.
Lanes converted(const Lanes& x, DataType type);
/// Returns sort keys whose unsigned order is the order of the values, with NaN last. Only 64-bit types use the low
/// words.
Lanes keysOf(const Lanes& x);
/// Applies the step's function to the arguments, and adds any float function that the kernel must define to `formulas`.
/// A Quantize returns its integers as floats, which is the form that the Dequantize after it takes.
Lanes applied(const Expression::Step& step, std::vector<Lanes> arguments, std::vector<Function>& formulas);

// These return code that accesses a buffer. `index` counts vectors or elements of the type. readElement() broadcasts to
// every lane. writeElement() writes the first lane, and needs a type of at least 32 bits.
Lanes readVector(std::string_view binding, std::string_view index, DataType type);
Lanes readElement(std::string_view binding, std::string_view index, DataType type);
std::string writeVector(std::string_view binding, std::string_view index, const Lanes& x);
std::string writeElement(std::string_view binding, std::string_view index, const Lanes& x);

}  // namespace minnow::impl::gpu
