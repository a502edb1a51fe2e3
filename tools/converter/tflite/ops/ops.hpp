// What a lowering of a TFLite op works with: the Operator that gives it its inputs and options, and the tables that map
// op names to lowerings, one for each family. docs/tflite.md lists the supported ops.

#pragma once

#include <initializer_list>

#include "converter/lowering/algebra.hpp"
#include "converter/lowering/functions.hpp"
#include "converter/tflite/operators.hpp"
#include "converter/tflite/scope.hpp"
#include "converter/tflite/tensors.hpp"

namespace minnow::impl::tflite {

class Operator;

struct Lowering {
    /// The Kind says how the op treats quantized and complex elements.
    enum class Kind : uint8_t {
        Computes,    ///< The op works on the dequantized values.
        KeepsScale,  ///< The op works on the integers, as if each input had the output's scale and zero point.
        Copies,      ///< The op is like KeepsScale, and also copies both parts of a complex number.
    };

    std::string_view op;
    Results (*lower)(Operator&);
    Kind kind = Kind::Computes;
};

constexpr auto kKeepsScale = Lowering::Kind::KeepsScale;
constexpr auto kCopies = Lowering::Kind::Copies;

/// An Operator is one op, as its lowering sees it. The results are converted to the types of the op's outputs.
class Operator {
public:
    /// Returns the values of the op's outputs.
    static Vars lower(const wire::Operator& op, Scope& scope, const Lowering& lowering);

    const wire::Operator& table() const { return op_; }
    Scope& scope() const { return scope_; }

    template <class Table>
    const Table& options() const {
        if constexpr (wire::OptionsTraits<Table>::enum_value != wire::Options::NONE) {
            return orEmpty(op_.options_as<Table>());
        } else {
            return orEmpty(op_.more_options_as<Table>());
        }
    }

    bool has(size_t input) const { return input < inputs_.size() && inputs_[input] >= 0; }
    size_t inputCount() const { return inputs_.size(); }
    /// Returns the index of an input's tensor in the subgraph.
    int64_t indexOf(size_t input) const {
        if (!has(input)) invalid("input {} is missing", input);
        return inputs_[input];
    }
    const wire::Tensor& input(size_t input) const { return scope_.tensor(indexOf(input)); }

    /// Returns an input in the form that the lowering's Kind calls for. A quantized input is usually dequantized.
    Var operator[](size_t input) const;
    std::optional<Var> optional(size_t input) const {
        return has(input) ? std::optional((*this)[input]) : std::nullopt;
    }
    Var stored(size_t input) const { return scope_.stored(indexOf(input)); }
    Var real(size_t input) const { return scope_.real(indexOf(input)); }
    /// Returns the real part (0) or the imaginary part (1) of a complex input.
    Var part(size_t input, int64_t part) const;
    Vars inputs() const { return all(&Operator::operator[]); }
    Vars storedInputs() const { return all(&Operator::stored); }
    Vars realInputs() const { return all(&Operator::real); }
    /// Returns the elements of an input that must be constant.
    Sizes integers(size_t input) const { return knownIntegers(stored(input), formatted("input {}", input)); }

    int64_t outputCount() const { return lengthOf(op_.outputs()); }
    int64_t outputIndex(int64_t output = 0) const { return output < outputCount() ? op_.outputs()->Get(output) : -1; }
    const wire::Tensor& output(int64_t output = 0) const { return scope_.tensor(outputIndex(output)); }

private:
    Operator(const wire::Operator& op, Scope& scope, Lowering::Kind kind, std::optional<int64_t> part);

    Vars all(Var (Operator::*get)(size_t) const) const {
        Vars values;
        for (size_t i = 0; i < inputs_.size(); ++i) values.push_back((this->*get)(i));
        return values;
    }

    const wire::Operator& op_;
    Scope& scope_;
    Lowering::Kind kind_;
    std::optional<int64_t> part_;  ///< An op that copies complex inputs sees only this part of them.
    Sizes inputs_;
    bool outputsShareScale_ = false;
};

/// Each file of this folder defines one of these tables.
using Lowerings = std::initializer_list<Lowering>;

extern const Lowerings kElementwiseOps;
extern const Lowerings kConversionOps;
extern const Lowerings kMovementOps;
extern const Lowerings kIndexingOps;
extern const Lowerings kLookupOps;
extern const Lowerings kReductionOps;
extern const Lowerings kLayerOps;
extern const Lowerings kRecurrentOps;
extern const Lowerings kControlOps;
extern const Lowerings kStablehloOps;
extern const Lowerings kRandomOps;
extern const Lowerings kCustomOps;

inline constexpr const Lowerings* kOpFamilies[] = {&kElementwiseOps, &kConversionOps, &kMovementOps, &kIndexingOps,
                                                   &kLookupOps,      &kReductionOps,  &kLayerOps,    &kRecurrentOps,
                                                   &kControlOps,     &kStablehloOps,  &kRandomOps,   &kCustomOps};

// Several families share the functions below.

/// Applies F to the stored integers of quantized inputs, and ignores their scales.
template <Function F>
Results onStoredValues(Operator& n) {
    return call(F, n.storedInputs());
}

/// Applies the activation of a fully connected or recurrent layer.
Var activate(Var x, wire::Activation activation);
/// Applies the fused activation of any other op. LiteRT implements it as a clamp, so TANH and SIGN_BIT leave x
/// unchanged.
Var clampTo(Var x, wire::Activation activation);
/// Multiplies x by the transpose of weights [outputs, inputs].
inline Var project(Var x, Var weights) { return matmul(x, transpose(weights, {1, 0})); }
/// Returns matrices with these diagonals, and with the elements of `others` elsewhere.
Var withDiagonal(Var diagonals, Var others);
/// Makes a matrix of each list on the last axis, with zeros off its diagonal.
Var diagonalMatrix(Var diagonals);
/// Computes a transposed convolution. The weights are [inputs, outputs, kernel...], and `sizes` has the result's size
/// on each spatial axis.
Var transposeConv(Var x, Var weights, const Window& window, const Vars& sizes);
Window windowOf(wire::Padding padding, const Sizes& strides, const Sizes& dilations = {1, 1});
/// Fails unless the first output has the type that an option names, if one does.
void expectOutputType(const Operator& n, wire::Type type);

}  // namespace minnow::impl::tflite
