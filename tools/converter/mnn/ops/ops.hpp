#pragma once

#include <functional>
#include <span>

#include "converter/lowering/algebra.hpp"
#include "converter/lowering/functions.hpp"
#include "converter/mnn/weights.hpp"

// The lowerings of MNN's ops, one table a family. docs/mnn.md lists them.

namespace minnow::impl::mnn {

/// What spares a tensor the reshapes that MNN puts round its layers, which nothing could fuse across.
struct Shortcuts {
    /// The same elements, before the reshapes that led here.
    std::optional<Var> unshaped{};
    /// If that is a product: computes it in another shape, given all of its sizes but the last.
    std::function<Var(Var leading)> withRows{};
};

/// A tensor, and where its channels are. NC4HW4 has the axes of NCHW.
struct Ordered {
    Var var;
    wire::Order order;
    Shortcuts shortcuts{};
};

/// One op, as its lowering sees it. Results that are int64 or bool become int32.
class Operator {
public:
    Operator(const wire::Op& op, std::vector<Ordered> inputs, GraphBuilder& builder, Weights& weights)
        : order(inputs.empty() ? op.order()
                               : std::ranges::max(inputs, {}, [](const Ordered& x) { return x.var.rank(); }).order),
          op_(op),
          inputs_(std::move(inputs)),
          builder_(builder),
          weights_(weights) {}

    /// A lowering may set these for its results. The order is else that of the first input of the highest rank.
    wire::Order order;
    Shortcuts shortcuts;

    const wire::Op& table() const { return op_; }
    GraphBuilder& builder() const { return builder_; }
    Weights& weights() const { return weights_; }
    template <class Table>
    const Table& parameter() const {
        return orEmpty(op_.parameter_as<Table>());
    }

    bool has(size_t input) const { return input < inputs_.size(); }
    const Ordered& input(size_t input) const {
        if (!has(input)) invalid("input {} is missing", input);
        return inputs_[input];
    }
    Var operator[](size_t index) const { return input(index).var; }
    std::optional<Var> optional(size_t input) const {
        return has(input) ? std::optional((*this)[input]) : std::nullopt;
    }
    Vars inputs() const {
        Vars values;
        for (const Ordered& input : inputs_) values.push_back(input.var);
        return values;
    }
    /// The elements of an input that must be constant, or `otherwise` if there is no such input.
    Sizes integers(size_t input, const Sizes& otherwise) const {
        return has(input) ? knownIntegers((*this)[input], formatted("input {}", input)) : otherwise;
    }
    int64_t integer(size_t input, int64_t otherwise) const {
        return has(input) ? knownIntegers(toScalar((*this)[input]), formatted("input {}", input))[0] : otherwise;
    }
    int64_t outputCount() const { return lengthOf(op_.outputs()); }

    bool hasChannelsLast() const { return input(0).order == wire::Order::NHWC; }
    /// A list with a value for each channel, shaped to broadcast against the first input.
    Var perChannel(Var list) const {
        return hasChannelsLast() || (*this)[0].rank() < 2 ? list : alongAxis(list, 1, (*this)[0].rank());
    }

private:
    const wire::Op& op_;
    std::vector<Ordered> inputs_;
    GraphBuilder& builder_;
    Weights& weights_;
};

struct Lowering {
    wire::Kind kind;
    Results (*lower)(Operator&);
};

using Lowerings = std::span<const Lowering>;

Lowerings elementwiseOps();
Lowerings movementOps();
Lowerings indexingOps();
Lowerings layerOps();

inline constexpr Lowerings (*kOpFamilies[])() = {elementwiseOps, movementOps, indexingOps, layerOps};

/// With its channels where another order has them.
inline Var reordered(Var x, wire::Order from, wire::Order to) {
    const bool wasLast = from == wire::Order::NHWC;
    if (x.rank() < 3 || wasLast == (to == wire::Order::NHWC)) return x;
    return wasLast ? moveAxis(x, -1, 1) : moveAxis(x, 1, -1);
}

}  // namespace minnow::impl::mnn
