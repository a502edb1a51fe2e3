#pragma once

#include <span>

#include "converter/lowering/algebra.hpp"
#include "converter/lowering/functions.hpp"
#include "converter/tflite/scope.hpp"

// The lowerings of TFLite's ops, one table a family. docs/tflite.md lists them.

namespace minnow::impl::tflite {

/// One operator, as its lowering sees it. Quantized inputs are floats, and results take the types of the outputs.
class Operator {
public:
    /// `part` is that of its complex inputs which it sees.
    Operator(const wire::Operator& op, Scope& scope, size_t part)
        : op_(op), scope_(scope), part_(part), inputs_(numbersOf(op.inputs())) {}

    const wire::Operator& table() const { return op_; }
    Scope& scope() const { return scope_; }

    template <class Table>
    const Table& options() const {
        return orEmpty(op_.options_as<Table>());
    }

    bool has(size_t input) const { return input < inputs_.size() && inputs_[input] >= 0; }
    /// The number of an input's tensor.
    int64_t indexOf(size_t input) const {
        if (!has(input)) invalid("input {} is missing", input);
        return inputs_[input];
    }
    Var operator[](size_t input) const { return scope_.real(indexOf(input), part_); }
    std::optional<Var> optional(size_t input) const {
        return has(input) ? std::optional((*this)[input]) : std::nullopt;
    }
    Var stored(size_t input) const { return scope_.stored(indexOf(input), part_); }
    Vars inputs() const { return all(&Operator::operator[]); }
    Vars storedInputs() const { return all(&Operator::stored); }
    /// The elements of an input that must be constant.
    Sizes integers(size_t input) const { return knownIntegers(stored(input), formatted("input {}", input)); }
    int64_t integer(size_t input) const {
        return knownIntegers(toScalar(stored(input)), formatted("input {}", input))[0];
    }

    int64_t outputCount() const { return lengthOf(op_.outputs()); }
    int64_t outputIndex() const { return outputCount() > 0 ? op_.outputs()->Get(0) : -1; }
    const wire::Tensor& output() const { return scope_.tensor(outputIndex()); }

private:
    Vars all(Var (Operator::*get)(size_t) const) const {
        Vars values;
        for (size_t i = 0; i < inputs_.size(); ++i) values.push_back((this->*get)(i));
        return values;
    }

    const wire::Operator& op_;
    Scope& scope_;
    size_t part_;
    Sizes inputs_;
};

struct Lowering {
    std::string_view op;
    Results (*lower)(Operator&);
};

using Lowerings = std::span<const Lowering>;

Lowerings elementwiseOps();
/// Each only moves elements, so it takes complex ones too.
Lowerings movementOps();
Lowerings indexingOps();
Lowerings layerOps();
Lowerings recurrentOps();
Lowerings controlOps();
Lowerings customOps();

inline constexpr Lowerings (*kOpFamilies[])() = {elementwiseOps, movementOps, indexingOps, layerOps,
                                                 recurrentOps,   controlOps,  customOps};

// What several families share.

Var activate(Var x, wire::Activation activation);
/// x times the transpose of weights [outputs, inputs].
inline Var project(Var x, Var weights) { return matmul(x, transpose(weights, {1, 0})); }
/// The weights are [outputs, height, width, inputs]. `sizes` has the result's height and width, which is
/// cut from the middle of the full one if `isSame`, else from its start.
Var transposeConv(Var x, Var weights, const Sizes& strides, const Vars& sizes, bool isSame);

}  // namespace minnow::impl::tflite
