// What a lowering of an MNN op works with: the Operator that gives it its inputs and parameters, and the tables that
// map op kinds to lowerings, one for each family. docs/mnn.md lists the supported ops.

#pragma once

#include <functional>
#include <initializer_list>

#include "converter/lowering/algebra.hpp"
#include "converter/lowering/functions.hpp"
#include "converter/mnn/weights.hpp"
#include "core/composite/control_flow.hpp"

namespace minnow::impl::mnn {

using wire::Kind;
using wire::Order;

/// MNN surrounds its layers with reshapes, across which nothing could fuse. These members let a reader bypass them.
struct Shortcuts {
    /// This holds the same elements, before the reshapes that led to this tensor.
    std::optional<Var> unshaped{};
    /// If `unshaped` comes from a MatMul, this computes it in another shape, given all of its sizes but the last.
    std::function<Var(Var leading)> withRows{};
};

/// This is a tensor's value with its layout. A tensor in NC4HW4 has the axes of NCHW here.
struct MnnTensor {
    Var var;
    wire::Order order;
    Shortcuts shortcuts{};
    /// These are its parameters in the ops that MNN computes in int8, and whether it has been rounded by them already.
    const wire::Quantization* quantization = nullptr;
    bool isRounded = false;
    /// This marks a tensor array that nothing has written to, so the shape of its elements is still unknown.
    bool isBlank = false;
};

inline Vars varsOf(const std::vector<MnnTensor>& values) {
    Vars vars;
    for (const MnnTensor& value : values) vars.push_back(value.var);
    return vars;
}

class Scope;

/// An Operator is one op, as its lowering sees it. Results that are int64 or bool become int32.
class Operator {
public:
    Operator(const wire::Op& op, std::vector<MnnTensor> inputs, Scope& scope)
        : order(inputs.empty() ? op.order()
                               : std::ranges::max(inputs, {}, [](const MnnTensor& x) { return x.var.rank(); }).order),
          op_(op),
          inputs_(std::move(inputs)),
          scope_(scope) {}

    /// A lowering may set these for its results. The default layout is that of the first input of the highest rank.
    wire::Order order;
    Shortcuts shortcuts;

    /// Records results that each have their own layout and quantization, and returns their values.
    Vars give(std::vector<MnnTensor> results);
    /// Returns a lowering's result, together with its layout and shortcuts.
    MnnTensor described(Var result, size_t index) const;
    /// Refuses the op if it has an input after the last that its lowering has read.
    void expectInputsRead() const;

    const wire::Op& table() const { return op_; }
    Scope& scope() const { return scope_; }
    GraphBuilder& builder() const;
    Weights& weights() const;
    template <class Table>
    const Table& parameter() const {
        return orEmpty(op_.parameter_as<Table>());
    }

    bool has(size_t input) const { return input < inputs_.size(); }
    const MnnTensor& input(size_t input) const {
        if (!has(input)) invalid("input {} is missing", input);
        read_ = std::max(read_, input + 1);
        return inputs_[input];
    }
    /// Returns the inputs from `first` on.
    std::vector<MnnTensor> inputsFrom(size_t first) const;
    Var operator[](size_t index) const { return input(index).var; }
    std::optional<Var> optional(size_t input) const {
        return has(input) ? std::optional((*this)[input]) : std::nullopt;
    }
    Vars inputs() const { return varsOf(inputsFrom(0)); }
    /// Returns the elements of an input that must be constant, or `otherwise` if there is no such input.
    Sizes integers(size_t input, const Sizes& otherwise) const {
        return has(input) ? knownIntegers((*this)[input], formatted("input {}", input)) : otherwise;
    }
    int64_t integer(size_t input, int64_t otherwise) const {
        return has(input) ? knownIntegers(toScalar((*this)[input]), formatted("input {}", input))[0] : otherwise;
    }
    /// Works like integers(), but returns an int64 list of fixed length, whose elements may be known only at run time.
    Var list(size_t input, const Sizes& otherwise) const {
        const Var values = has(input) ? toList(toInteger((*this)[input])) : (*this)[0].integers(otherwise);
        if (!isStatic(values.shape()) || values.shape()[0].number() > 2 * kMaxRank)
            unsupported("input {} must be a short list of fixed length, not {}", input, toText(values.shape()));
        return values;
    }
    int64_t outputCount() const { return lengthOf(op_.outputs()); }

    bool hasChannelsLast() const { return input(0).order == wire::Order::NHWC; }
    /// Reshapes a list with a value for each channel to broadcast against the first input.
    Var perChannel(Var list) const {
        return hasChannelsLast() || (*this)[0].rank() < 2 ? list : alongAxis(list, 1, (*this)[0].rank());
    }

private:
    const wire::Op& op_;
    std::vector<MnnTensor> inputs_;
    Scope& scope_;
    std::vector<MnnTensor> given_;
    mutable size_t read_ = 0;
};

struct Lowering {
    wire::Kind kind;
    Results (*lower)(Operator&);
};

/// Each file of this folder defines one of these tables.
using Lowerings = std::initializer_list<Lowering>;

extern const Lowerings kElementwiseOps;
extern const Lowerings kMovementOps;
extern const Lowerings kIndexingOps;
extern const Lowerings kConvolutionOps;
extern const Lowerings kPoolingOps;
extern const Lowerings kResamplingOps;
extern const Lowerings kLayerOps;
extern const Lowerings kRecurrentOps;
extern const Lowerings kControlOps;
extern const Lowerings kTensorArrayOps;
extern const Lowerings kRegionOps;

inline constexpr const Lowerings* kOpFamilies[] = {&kElementwiseOps, &kMovementOps,    &kIndexingOps, &kConvolutionOps,
                                                   &kPoolingOps,     &kResamplingOps,  &kLayerOps,    &kRecurrentOps,
                                                   &kControlOps,     &kTensorArrayOps, &kRegionOps};

/// These apply MNN's elementwise functions, which the commands of a static model use too.
Var unary(wire::Unary function, Var x);
Var binary(wire::Binary function, Var a, Var b);

/// Captures a value from outside a subgraph. The elements of a list of sizes stay symbolically known, because each is
/// passed in as the size of a tensor.
MnnTensor captured(Subgraph& graph, const MnnTensor& outer);

/// Lowers a While whose body is a list of commands on regions.
Results regionLoop(Operator& n);

/// Moves the channel axis of x from where the layout `from` has it to where `to` has it.
inline Var reordered(Var x, wire::Order from, wire::Order to) {
    const bool wasLast = from == wire::Order::NHWC;
    if (x.rank() < 3 || wasLast == (to == wire::Order::NHWC)) return x;
    return wasLast ? moveAxis(x, -1, 1) : moveAxis(x, 1, -1);
}

/// Rounds ties away from zero, as MNN does everywhere.
inline Var roundAway(Var x) { return select(equal(abs(x) % 1, 0.5), x + sign(x) * 0.5, round(x)); }

}  // namespace minnow::impl::mnn
