// Lowers the StableHLO ops that LiteRT runs, together with DILATE and REDUCE_WINDOW, which are parts of two of them.
// All work on the stored values, and ignore any quantization scale.

#include "converter/lowering/rearrange.hpp"
#include "converter/tflite/ops/ops.hpp"
#include "core/ops/rules.hpp"

namespace minnow::impl::tflite {
namespace {

Results andOp(Operator& n) {
    return call(n.stored(0).type() == DataType::Bool ? Function::Min : Function::BitAnd, n.storedInputs());
}

/// Returns the function that a subgraph applies to two scalars. A subgraph without ops returns the second, which is
/// Identity.
Function functionOf(Operator& n, int64_t subgraph) {
    using enum wire::Builtin;
    const wire::Model& root = n.scope().model().root;
    const auto ops = entriesOf(entryOf(root.subgraphs(), subgraph, "subgraph").operators());
    if (ops.empty()) return Function::Identity;
    switch (ops.size() == 1 ? builtinOf(root, *ops[0]) : CUSTOM) {
        case ADD:
        case STABLEHLO_ADD: return Function::Add;
        case MUL:
        case STABLEHLO_MULTIPLY: return Function::Mul;
        case MAXIMUM:
        case LOGICAL_OR:
        case STABLEHLO_MAXIMUM:
        case STABLEHLO_OR: return Function::Max;
        case MINIMUM:
        case LOGICAL_AND:
        case STABLEHLO_MINIMUM:
        case STABLEHLO_AND: return Function::Min;
        default: unsupported("its subgraph must be one sum, product, maximum or minimum");
    }
}

/// Checks an option that has a number of at least `minValue` for each axis of x, and returns it. A missing option has
/// `minValue` for each axis.
Sizes perAxis(Var x, Sizes numbers, int64_t minValue, std::string_view what) {
    if (numbers.empty()) numbers.assign(x.rank(), minValue);
    const auto fits = [&](int64_t number) { return number >= minValue && number <= INT32_MAX; };
    if (std::ssize(numbers) != x.rank() || !std::ranges::all_of(numbers, fits))
        invalid("the {} {} do not fit a tensor {}", what, toText(numbers), toText(x.shape()));
    return numbers;
}

/// Puts `gaps[axis]` copies of `fill` between the neighbours on each axis.
Var dilate(Var x, Var gaps, Var fill) {
    if (gaps.shape() != Shape{x.rank()}) invalid("it needs a dilation for each of {} axes", x.rank());
    for (const int64_t axis : axesOf(x.rank())) {
        const Var gap = at(gaps, axis);
        if (gap.constant() && gap.constant()->integer(0) == 0) continue;
        if (gap.constant() && gap.constant()->integer(0) < 0) invalid("a dilation is below 1");
        const Vars pads{x.integers(Sizes(x.rank() + axis + 2, 0)), gap, x.integers(Sizes(x.rank() - axis - 1, 0))};
        x = mergeAxes(pad(unsqueeze(x, {axis + 1}), concat(pads), fill), axis, axis + 2);
        x = slice(x, axis, x.integer(0), maximum(x.size(axis) - gap, 0));
    }
    return x;
}

Results interiorPad(Operator& n) {
    const auto& o = n.options<wire::HloPad>();
    const Var x = n.stored(0);
    const Var fill = toScalar(n.stored(1));
    const Var pads = concat({x.integers(numbersOf(o.before())), x.integers(numbersOf(o.after()))});
    return pad(dilate(x, x.integers(perAxis(x, numbersOf(o.between()), 0, "interior pads")), fill), pads, fill);
}

/// Reduces each window, with `start` as the initial value. A window is reduced one axis at a time.
Var reduceWindows(Var x, Var start, Function combine, Sizes kernel, Sizes strides, Sizes dilations) {
    using enum Reduce::Kind;
    if (combine == Function::Identity) invalid("it has no function to reduce by");
    const Reduce::Kind kind = combine == Function::Add   ? Sum
                              : combine == Function::Mul ? Product
                              : combine == Function::Max ? Max
                                                         : Min;
    kernel = perAxis(x, kernel, 1, "window sizes");
    strides = perAxis(x, strides, 1, "strides");
    dilations = perAxis(x, dilations, 1, "dilations");
    for (const int64_t axis : axesOf(x.rank())) {
        if (kernel[axis] == 1 && strides[axis] == 1) continue;
        const Var stride = x.integer(strides[axis]);
        const Var count =
            maximum(x.size(axis) - x.integer((kernel[axis] - 1) * dilations[axis] + 1) + stride, 0) / stride;
        const Var taps =
            unsqueeze(iota(count) * stride, {1}) + iota(x.integer(kernel[axis])) * x.integer(dilations[axis]);
        x = reduce(kind, gather(x, axis, {taps}), {axis + 1}, false);
    }
    return call(combine, {x, start});
}

Results reduceWindowOp(Operator& n) {
    using enum Function;
    constexpr Function kByCode[] = {Identity, Add, Mul, Min, Max, Min, Max};
    const auto function = static_cast<size_t>(n.options<wire::ReduceWindow>().function());
    if (function >= std::size(kByCode)) unsupported("its function is not known");
    return reduceWindows(n.stored(0), toScalar(n.stored(1)), kByCode[function], n.integers(2), n.integers(3),
                         n.integers(4));
}

Results paddedReduceWindow(Operator& n) {
    const auto& o = n.options<wire::HloReduceWindow>();
    const Var start = toScalar(n.stored(1));
    Var x = n.stored(0);
    x = dilate(x, x.integers(perAxis(x, numbersOf(o.input_dilations()), 1, "input dilations")) - 1, start);
    if (lengthOf(o.pads()) > 0) x = pad(x, fromPadRows(x.integers(numbersOf(o.pads()))), start);
    return reduceWindows(x, start, functionOf(n, o.body()), numbersOf(o.kernel()), numbersOf(o.strides()),
                         numbersOf(o.dilations()));
}

/// This describes the windows of x that a gather reads or a scatter writes. They are stacked in a tensor whose
/// `window_axes` run through a window, and whose other axes choose a vector of `starts`. A window has no axis for the
/// `collapsed_axes` of x.
struct Windows {
    template <class Table>
    Windows(Var x, Var vectors, const Table& options)
        : windowAxes(numbersOf(options.window_axes())),
          spannedAxes(axesOf(x.rank(), sortedAxes(x, numbersOf(options.collapsed_axes())))),
          starts(x.rank(), x.integer(0)) {
        const Axes startAxes = numbersOf(options.start_axes());
        if (options.vector_axis() == vectors.rank()) vectors = unsqueeze(vectors, {-1});
        if (windowAxes.size() != spannedAxes.size() || startAxes.empty() || std::ssize(startAxes) > x.rank() ||
            differ(vectors.shape()[vectors.axis(options.vector_axis())], std::ssize(startAxes)))
            invalid("its axes do not fit a tensor {} and indices {}", toText(x.shape()), toText(vectors.shape()));
        rank = vectors.rank() - 1 + std::ssize(windowAxes);
        for (int64_t i = 0; i < std::ssize(startAxes); ++i)
            starts[x.axis(startAxes[i])] = unsqueeze(toInteger(pick(vectors, options.vector_axis(), i)), windowAxes);
    }

    /// Returns an index for each axis of x. `sizes` has the length of each window axis.
    Vars indices(const Vars& sizes) const {
        Vars all = starts;
        for (size_t i = 0; i < windowAxes.size(); ++i)
            all[spannedAxes[i]] = all[spannedAxes[i]] + alongAxis(iota(sizes[i]), windowAxes[i], rank);
        return all;
    }

    Axes windowAxes;
    Axes spannedAxes;  ///< This holds the axis of x for each of the `windowAxes`.
    Vars starts;       ///< There is a start index for each axis of x.
    int64_t rank = 0;
};

/// The start indices are clamped so that each window lies inside x.
Results sliceGather(Operator& n) {
    const auto& o = n.options<wire::HloGather>();
    const Var x = n.stored(0);
    Windows windows(x, n.stored(1), o);
    const Var sizes = x.integers(perAxis(x, numbersOf(o.window_sizes()), 0, "slice sizes"));
    for (const int64_t axis : axesOf(x.rank()))
        windows.starts[axis] = clip(windows.starts[axis], x.integer(0), pick(x.sizes() - sizes, 0, axis));
    Vars spans;
    for (const int64_t axis : windows.spannedAxes) spans.push_back(at(sizes, axis));
    return gather(x, 0, windows.indices(spans));
}

/// An update that falls outside x is dropped: it goes to a spare element after the last.
Results scatterOp(Operator& n) {
    const auto& o = n.options<wire::HloScatter>();
    const Var x = n.stored(0);
    const Var updates = n.stored(2);
    const Windows windows(x, n.stored(1), o);
    Vars spans;
    for (const int64_t axis : windows.windowAxes) spans.push_back(updates.size(axis));
    const Vars indices = windows.indices(spans);
    Var place = x.integer(0);
    Var isInside = cast(x.integer(1), DataType::Bool);
    for (const int64_t axis : axesOf(x.rank())) {
        const Var size = toScalar(x.size(axis));
        place = place * size + indices[axis];
        isInside = isInside && 0 <= indices[axis] && indices[axis] < size;
    }
    const Var roomy = fitAxis(toList(x), 0, productOf(x.sizes()) + 1);
    const Var y = scatter(roomy, 0, {select(isInside, place, -1)}, updates, functionOf(n, o.body()));
    return reshape(slice(y, 0, 0, -1), {x.sizes()});
}

}  // namespace

const Lowerings kStablehloOps = {
    {"DILATE",
     [](Operator& n) -> Results { return dilate(n.stored(0), toInteger(n.stored(1)) - 1, toScalar(n.stored(2))); }},
    {"REDUCE_WINDOW", reduceWindowOp},
    {"STABLEHLO_ADD", onStoredValues<Function::Add>},
    {"STABLEHLO_AND", andOp},
    {"STABLEHLO_GATHER", sliceGather},
    {"STABLEHLO_MAXIMUM", onStoredValues<Function::Max>},
    {"STABLEHLO_MINIMUM", onStoredValues<Function::Min>},
    {"STABLEHLO_MULTIPLY", onStoredValues<Function::Mul>},
    {"STABLEHLO_PAD", interiorPad},
    {"STABLEHLO_REDUCE_WINDOW", paddedReduceWindow},
    {"STABLEHLO_SCATTER", scatterOp},
    {"STABLEHLO_SHIFT_LEFT", onStoredValues<Function::ShiftLeft>},
};

}  // namespace minnow::impl::tflite
