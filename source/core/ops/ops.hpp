#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "core/ops/scalar.hpp"
#include "core/tensor/data_type.hpp"
#include "core/tensor/layout.hpp"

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

/// (x, indices...). y[o, j, i] = x[o, first[j], second[j], ..., i]: the indices are broadcast against each other, and
/// pick along as many axes from `axis` on. A negative index counts from the end, and one out of range is an error.
struct Gather {
    static constexpr std::string_view kName = "Gather";
    int64_t axis = 0;
};

/// (x, updates, indices...). x, in which each element that a Gather would pick is combined with its update, in
/// order. Identity replaces it. The updates are broadcast.
struct Scatter {
    static constexpr std::string_view kName = "Scatter";
    int64_t axis = 0;
    Function combine = Function::Identity;
};

/// (a list of one count). 0, 1, ..., count - 1, as int64.
struct Range {
    static constexpr std::string_view kName = "Range";
};

/// (x, ascending boundaries of its type). As int32, the first i with x <= b[i], or with x < b[i] if `right`; else, as
/// for NaN, the number of boundaries.
struct Bucketize {
    static constexpr std::string_view kName = "Bucketize";
    bool right = false;
};

/// (x). `axes` ascend. Max and Min propagate NaN. LogSumExp is for floats.
struct Reduce {
    static constexpr std::string_view kName = "Reduce";
    enum class Kind : uint8_t { Sum, Mean, Max, Min, Product, LogSumExp };
    Kind kind = Kind::Sum;
    Axes axes;
    bool keepDims = true;
};

/// (x). y[o, 0, i] = the first r, or the last, at which x[o, r, i] is largest, or least. NaN beats every number.
struct ArgReduce {
    static constexpr std::string_view kName = "ArgReduce";
    int64_t axis = 0;
    bool largest = true;
    bool last = false;
};

/// (x). y[o, r, i] = the sum or product of x[o, k, i] over k <= r, or over k < r if `exclusive`.
struct Scan {
    static constexpr std::string_view kName = "Cumulate";
    int64_t axis = 0;
    bool multiplies = false;
    bool exclusive = false;
};

/// (x, a list of one k). The int64 indices of the k largest, or least, along the axis, in that order. Equals keep
/// their order, and NaN is larger than any number.
struct TopK {
    static constexpr std::string_view kName = "TopK";
    int64_t axis = 0;
    bool largest = true;
};

/// (a [..., M, K], b [..., K, N]), with the leading axes broadcast.
struct MatMul {
    static constexpr std::string_view kName = "MatMul";
    /// Where b is packed in 8 bits, a backend may round each row of a to 8 bits too, with a scale of its own.
    bool roundsRows = false;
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
    enum class Kind : uint8_t { Max, Average, AveragePadded, Sum };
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

/// (x [rows, columns]). For each row, how many distinct rows sort before it, as int64.
struct RankRows {
    static constexpr std::string_view kName = "RankRows";
};

/// (boxes [batch, count, 4], scores [batch, classes, count], most, overlap, least). For each class, takes up to `most`
/// boxes that score above `least`, the best first, skipping one whose IoU with a box taken is above `overlap`. A box
/// is two opposite corners. The result has an int64 row (batch, class, box) for each.
struct NonMaxSuppression {
    static constexpr std::string_view kName = "SuppressBoxes";
};

/// (x [..., n, 2]). The discrete Fourier transform of each run of n complex numbers. The inverse divides by n.
struct Dft {
    static constexpr std::string_view kName = "Dft";
    bool inverse = false;
};

/// (an int64 scalar that tells the node from the model's others). 64 random bits, as a uint64 scalar, that are new in
/// each run and in each iteration of a loop. A counter-based generator makes any amount of noise from them.
struct RandomKey {
    static constexpr std::string_view kName = "RandomKey";
    /// The input is the model's own seed, so all sessions give the same sequence of keys.
    bool isSeeded = false;
};

/// (condition, arguments...). Both branches take the arguments as their inputs.
struct If {
    static constexpr std::string_view kName = "If";
    std::shared_ptr<const Graph> thenBranch;
    std::shared_ptr<const Graph> elseBranch;
};

/// (trips, condition, carried..., scanned..., arguments...). Runs the body while the condition holds, at most `trips`
/// times. The body takes (the trip's number, carried..., that slice of each scanned..., arguments...), and gives
/// (condition, carried..., stacked...). The outputs are the last carried values, then the stacks.
struct Loop {
    static constexpr std::string_view kName = "Loop";
    /// One entry for each carried value, whose bit k says that the size of axis k may change from trip to trip.
    Sizes varying;
    int64_t scanned = 0;
    std::shared_ptr<const Graph> body{};
};

/// (inputs..., a constant for each of `attributes`). An op that the app supplies.
struct Custom {
    static constexpr std::string_view kName = "Custom";
    struct Output {
        DataType type = DataType::Float32;
        Sizes sizes;  ///< -1 where only the app's shape rule tells.
    };
    std::string name;
    std::vector<std::string> attributes;
    std::vector<Output> outputs;
};

using Op = std::variant<Elementwise, Reshape, Transpose, Slice, Expand, Concat, Pad, Gather, Reduce, MatMul, Conv, Pool,
                        ShapeOf, NonZero, If, Scatter, Range, ArgReduce, Scan, TopK, RankRows, NonMaxSuppression, Dft,
                        Loop, Custom, Bucketize, RandomKey>;

template <class... Kinds>
bool isA(const Op& op) {
    return (std::holds_alternative<Kinds>(op) || ...);
}

inline std::string_view nameOf(const Op& op) {
    return std::visit([](const auto& kind) { return kind.kName; }, op);
}

inline std::vector<std::shared_ptr<const Graph>> subgraphsOf(const Op& op) {
    if (const auto* branches = std::get_if<If>(&op)) return {branches->thenBranch, branches->elseBranch};
    if (const auto* loop = std::get_if<Loop>(&op)) return {loop->body};
    return {};
}

/// Its result is its first input under other strides.
inline bool isStridedView(const Op& op) { return isA<Transpose, Slice, Expand>(op); }

/// Only running it tells the shape of its result.
inline bool isShapedByRunning(const Op& op) { return isA<NonZero, NonMaxSuppression, If, Loop>(op); }

/// It has no reference kernel, and may have several outputs: a Plan runs it.
inline bool needsPlan(const Op& op) { return isA<If, Loop, Custom, RandomKey>(op); }

/// No backend is expected to have a kernel for it.
inline bool isHostOp(const Op& op) { return isShapedByRunning(op) || isA<RankRows, Dft, Custom, RandomKey>(op); }

/// The shape rule reads the elements of this input, and no fast kernel does.
inline bool isShapeInput(const Op& op, size_t input) {
    return isA<Reshape, Slice, Expand, TopK>(op) ? input > 0 : isA<Range>(op) || (isA<Pad>(op) && input == 1);
}

}  // namespace minnow::impl
