// Var is an expression syntax over the GraphBuilder, with operators and maths functions. Lowerings, decompositions,
// passes and tests build graphs with it.

#pragma once

#include "core/graph/builder.hpp"

namespace minnow::impl::composite {

/// A handle to a value of a graph under construction. A lowering is a plain function over these, as in `exp(x - peak) /
/// total`.
class Var {
public:
    Var(GraphBuilder& builder, ValueId id) : builder_(&builder), id_(id) {}

    GraphBuilder& builder() const { return *builder_; }
    ValueId id() const { return id_; }
    DataType type() const { return value().type; }
    Shape shape() const { return value().shape; }
    int64_t rank() const { return std::ssize(value().shape); }
    /// Returns the value's tensor if it is constant, and null otherwise.
    Constant constant() const { return value().constant; }

    /// Normalizes an axis that may count from the end. `extra` is the number of axes that are about to be added.
    int64_t axis(int64_t axis, int64_t extra = 0) const;
    /// Returns the sizes of the axes [first, end), as an int64 list. The list is a constant if they are fixed.
    Var sizes(int64_t first, int64_t end) const;
    Var sizes() const { return sizes(0, rank()); }
    Var size(int64_t index) const { return sizes(axis(index), axis(index) + 1); }

    /// These add a constant to the same graph: any tensor, a scalar of this Var's type, an int64 list, or an int64
    /// scalar.
    Var constant(Tensor tensor) const { return {*builder_, builder_->constant(std::move(tensor))}; }
    Var scalar(double number) const { return {*builder_, builder_->scalar(number, type())}; }
    Var integers(const Sizes& numbers) const { return {*builder_, builder_->integers(numbers)}; }
    Var integer(int64_t number) const { return constant(Tensor::ofIntegers(DataType::Int64, {}, {number})); }

private:
    const Value& value() const { return (*builder_)[id_]; }

    GraphBuilder* builder_;
    ValueId id_;
};

using Vars = std::vector<Var>;

Vars varsOf(GraphBuilder& builder, const std::vector<ValueId>& ids);

/// The result of lowering an op, which is one value or several.
struct Results {
    Results(Var value) : values{value} {}                // NOLINT(google-explicit-constructor)
    Results(Vars values) : values(std::move(values)) {}  // NOLINT(google-explicit-constructor)

    Vars values;
};

/// Returns the elements of a value that must be constant. `what` names it in the error message.
Sizes knownIntegers(Var x, std::string_view what);

Vars addNode(Op op, const Vars& inputs);
inline Var add(Op op, const Vars& inputs) { return addNode(std::move(op), inputs)[0]; }
inline Var call(Function function, const Vars& inputs) { return add(Elementwise{function}, inputs); }
Var cast(Var x, DataType type);

// A number takes the type of the Var beside it.
#define MINNOW_BINARY(name, function)                                          \
    inline Var name(Var a, Var b) { return call(Function::function, {a, b}); } \
    inline Var name(Var a, double b) { return name(a, a.scalar(b)); }          \
    inline Var name(double a, Var b) { return name(b.scalar(a), b); }
MINNOW_BINARY(operator+, Add)
MINNOW_BINARY(operator-, Sub)
MINNOW_BINARY(operator*, Mul)
MINNOW_BINARY(operator/, Div)
MINNOW_BINARY(operator%, Mod)
MINNOW_BINARY(operator<, Less)
MINNOW_BINARY(operator<=, LessOrEqual)
MINNOW_BINARY(operator&&, Min)
MINNOW_BINARY(operator||, Max)
MINNOW_BINARY(equal, Equal)
MINNOW_BINARY(minimum, Min)
MINNOW_BINARY(maximum, Max)
MINNOW_BINARY(pow, Pow)
#undef MINNOW_BINARY

inline Var operator-(Var x) { return call(Function::Neg, {x}); }
inline Var operator!(Var x) { return call(Function::Not, {x}); }
inline Var abs(Var x) { return call(Function::Abs, {x}); }
inline Var floor(Var x) { return call(Function::Floor, {x}); }
inline Var ceil(Var x) { return call(Function::Ceil, {x}); }
/// Rounds to the nearest integer, with ties to even.
inline Var round(Var x) { return call(Function::Round, {x}); }
inline Var exp(Var x) { return call(Function::Exp, {x}); }
inline Var log(Var x) { return call(Function::Log, {x}); }
inline Var sqrt(Var x) { return call(Function::Sqrt, {x}); }
inline Var cos(Var x) { return call(Function::Cos, {x}); }
inline Var tanh(Var x) { return call(Function::Tanh, {x}); }
inline Var sigmoid(Var x) { return call(Function::Sigmoid, {x}); }
inline Var clip(Var x, Var low, Var high) { return call(Function::Clip, {x, low, high}); }
inline Var clip(Var x, double low, double high) { return clip(x, x.scalar(low), x.scalar(high)); }
inline Var select(Var condition, Var yes, Var no) { return call(Function::Select, {condition, yes, no}); }
inline Var select(Var condition, Var yes, double no) { return select(condition, yes, yes.scalar(no)); }
inline Var toInteger(Var x) { return cast(x, DataType::Int64); }
inline Var toFloat64(Var x) { return cast(x, DataType::Float64); }
inline Var plus(Var x, const std::optional<Var>& other) { return other ? x + *other : x; }
inline Var times(Var x, double factor) { return factor == 1 ? x : x * factor; }

}  // namespace minnow::impl::composite
