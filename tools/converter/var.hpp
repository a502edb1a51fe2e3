#pragma once

#include <initializer_list>

#include "core/graph/builder.hpp"

namespace minnow::impl::converter {

/// A value of a graph under construction. A lowering is a plain function over these: `exp(x - peak) / total`.
class Var {
public:
    Var(GraphBuilder& builder, ValueId id) : builder_(&builder), id_(id) {}

    GraphBuilder& builder() const { return *builder_; }
    ValueId id() const { return id_; }
    DataType type() const { return value().type; }
    Shape shape() const { return value().shape; }
    int64_t rank() const { return std::ssize(value().shape); }
    /// Null unless it is constant.
    Constant constant() const { return value().constant; }

    /// An axis that may count from the end, as one that does not. `extra` axes are about to be added.
    int64_t axis(int64_t axis, int64_t extra = 0) const;
    /// The sizes of the axes [first, end), as an int64 list. It is a constant where they are fixed.
    Var sizes(int64_t first, int64_t end) const;
    Var sizes() const { return sizes(0, rank()); }
    Var size(int64_t index) const { return sizes(axis(index), axis(index) + 1); }

    /// Constants in the same graph: a scalar of this one's type, and an int64 list.
    Var scalar(double number) const { return {*builder_, builder_->scalar(number, type())}; }
    Var integers(const Sizes& numbers) const { return {*builder_, builder_->integers(numbers)}; }

private:
    const Value& value() const { return (*builder_)[id_]; }

    GraphBuilder* builder_;
    ValueId id_;
};

using Vars = std::vector<Var>;

Var add(Op op, const Vars& inputs);
inline Var call(Function function, const Vars& inputs) { return add(Elementwise{function}, inputs); }
Var cast(Var x, DataType type);

#define MINNOW_OPERATOR(symbol, function)                                                 \
    inline Var operator symbol(Var a, Var b) { return call(Function::function, {a, b}); } \
    inline Var operator symbol(Var a, double b) { return a symbol a.scalar(b); }          \
    inline Var operator symbol(double a, Var b) { return b.scalar(a) symbol b; }
MINNOW_OPERATOR(+, Add)
MINNOW_OPERATOR(-, Sub)
MINNOW_OPERATOR(*, Mul)
MINNOW_OPERATOR(/, Div)
MINNOW_OPERATOR(<, Less)
#undef MINNOW_OPERATOR

inline Var exp(Var x) { return call(Function::Exp, {x}); }
inline Var log(Var x) { return call(Function::Log, {x}); }
inline Var sqrt(Var x) { return call(Function::Sqrt, {x}); }
inline Var select(Var condition, Var yes, Var no) { return call(Function::Select, {condition, yes, no}); }

}  // namespace minnow::impl::converter
