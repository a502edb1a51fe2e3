#pragma once

#include <memory>
#include <string_view>
#include <variant>

#include "core/graph/data_type.hpp"
#include "core/graph/layout.hpp"
#include "core/ops/scalar.hpp"

// The primitives. Each comment gives the inputs and the meaning. An axis counts from 0 and is never negative.

namespace minnow::impl {

struct Graph;

/// (a, b, c, as many as the function takes), broadcast against each other.
struct Elementwise {
    static constexpr std::string_view kName = "Elementwise";
    Function function = Function::Identity;
    DataType castTo = DataType::Float32;
};

/// (x, shape). One size may be -1, for what is left. A 0 means x's size there, if `zeroKeepsSize` is set.
struct Reshape {
    static constexpr std::string_view kName = "Reshape";
    bool zeroKeepsSize = false;
};

/// (x). Axis i of the result is axis `permutation[i]` of x.
struct Transpose {
    static constexpr std::string_view kName = "Transpose";
    Axes permutation;
};

/// (x, starts, ends). Python's x[start:end:step] on each of `axes`.
struct Slice {
    static constexpr std::string_view kName = "Slice";
    Axes axes;
    Sizes steps;
};

/// (x, shape). x broadcast against the shape.
struct Expand {
    static constexpr std::string_view kName = "Expand";
};

/// (one or more parts).
struct Concat {
    static constexpr std::string_view kName = "Concat";
    int64_t axis = 0;
};

/// (x, pads, fill). `pads` has what to add before each axis, then after each. A negative amount crops.
struct Pad {
    static constexpr std::string_view kName = "Pad";
    enum class Mode : uint8_t { Fill, Edge, Reflect, Wrap };
    Mode mode = Mode::Fill;
};

/// (x, indices). y[o, j, i] = x[o, indices[j], i], where a negative index counts from the end.
struct Gather {
    static constexpr std::string_view kName = "Gather";
    int64_t axis = 0;
};

/// (x). `axes` ascend. Max and Min propagate NaN.
struct Reduce {
    static constexpr std::string_view kName = "Reduce";
    enum class Kind : uint8_t { Sum, Mean, Max, Min, Product };
    Kind kind = Kind::Sum;
    Axes axes;
    bool keepDims = true;
};

/// (a [..., M, K], b [..., K, N]), with the leading axes broadcast.
struct MatMul {
    static constexpr std::string_view kName = "MatMul";
};

/// How a window slides over x: [batch, channels, spatial...], or [batch, spatial..., channels] if `channelsLast`.
struct Window {
    /// The "same" modes pad until the output has size / stride positions, rounded up. An odd cell goes after or before.
    enum class Padding : uint8_t { Explicit, SameAfter, SameBefore };
    Sizes strides;
    Sizes dilations;
    Sizes pads;  ///< Before each spatial axis, then after each.
    Padding padding = Padding::Explicit;
    bool roundUp = false;  ///< Keep a last window that starts inside x and passes the padding.
    bool channelsLast = false;
};

/// (x, weights [output channels, channels / groups, kernel...]). A bias is an Add, and fuses like any other.
struct Conv {
    static constexpr std::string_view kName = "Conv";
    Window window;
    int64_t groups = 1;
};

/// (x). AveragePadded counts the padding's cells in the divisor, but none beyond it.
struct Pool {
    static constexpr std::string_view kName = "Pool";
    enum class Kind : uint8_t { Max, Average, AveragePadded };
    Kind kind = Kind::Max;
    Sizes kernel;
    Window window;
};

/// (x). Its sizes, as int64.
struct ShapeOf {
    static constexpr std::string_view kName = "Shape";
};

/// (x). The coordinates of the elements that are not 0, as int64 [rank, count].
struct NonZero {
    static constexpr std::string_view kName = "NonZero";
};

/// (condition, arguments...). Both branches take the arguments as their inputs.
struct If {
    static constexpr std::string_view kName = "If";
    std::shared_ptr<const Graph> thenBranch;
    std::shared_ptr<const Graph> elseBranch;
};

using Op = std::variant<Elementwise, Reshape, Transpose, Slice, Expand, Concat, Pad, Gather, Reduce, MatMul, Conv, Pool,
                        ShapeOf, NonZero, If>;

template <class... Kinds>
bool isA(const Op& op) {
    return (std::holds_alternative<Kinds>(op) || ...);
}

inline std::string_view nameOf(const Op& op) {
    return std::visit([](const auto& kind) { return kind.kName; }, op);
}

inline std::vector<std::shared_ptr<const Graph>> subgraphsOf(const Op& op) {
    if (const auto* branches = std::get_if<If>(&op)) return {branches->thenBranch, branches->elseBranch};
    return {};
}

/// Its result is its first input under other strides.
inline bool isStridedView(const Op& op) { return isA<Transpose, Slice, Expand>(op); }

/// Only running it tells the shape of its result, so it runs on the host.
inline bool isShapedByRunning(const Op& op) { return isA<NonZero, If>(op); }

/// The shape rule reads the elements of this input, and no fast kernel does.
inline bool isShapeInput(const Op& op, size_t input) {
    return isA<Reshape, Slice, Expand>(op) ? input > 0 : isA<Pad>(op) && input == 1;
}

}  // namespace minnow::impl
