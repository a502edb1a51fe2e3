// GPU kernels for Reduce, ArgReduce (ArgMax and ArgMin) and integer MatMul, which all run on reduce.kernel. A large
// reduction with few outputs takes two launches. Norm and Softmax are in norm.cpp.

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/gpu/tuning/cost.hpp"
#include "core/ops/reduction.hpp"
#include "core/ops/reference/reference.hpp"
#include "core/schedule/layout_choice.hpp"
#include "embedded/reduce_kernel.hpp"

namespace minnow::impl::gpu {

namespace {

/// The parameters of reduce.kernel for one reduction.
struct Fold {
    std::string family;
    Reduce op;
    DataType type;  ///< The type of the accumulator.
    Lanes start;
    /// Converts an element and its index along the reduced axes into a value to accumulate.
    std::function<Lanes(const Lanes& x, const std::string& place)> take;
    std::function<Lanes(Generator& generator, const Lanes& result)> finish;
    int64_t parts = 1;  ///< With more than one part, the output has a leading axis for the partial results.
};

/// Returns the reduced axes, reordered so that the one along which x is contiguous comes last. Returns none if x is
/// contiguous along none of them, or if the reduction is short.
Axes contiguousAxes(const Layout& x, Axes axes, const Hints& hints) {
    const auto found = std::ranges::find(axes, naturalAxis(x));
    if (found == axes.end() || x.strides[*found] != 1 ||
        product(x.selected(axes).shape).evaluate(hints.sizes) < 2 * kLanes)
        return {};
    std::rotate(found, found + 1, axes.end());
    return axes;
}

KernelSpec specifyFold(Generator& generator, const Hints& hints, const Fold& fold) {
    const Region& region = generator.region();
    const auto withParts = [&](const Layout& layout) {
        const Layout all = fold.parts > 1 ? layout : layout.withAxis(0);
        Coordinates coordinates = rowsAndColumns(all.selected(axesOf(all.rank(), {0})), region.innermost);
        coordinates.insert(coordinates.begin(), all.selected({0}));
        return coordinates;
    };
    const Coordinates y = withParts(region.output.layout);
    const Input& x = region.inputs[0];
    const Axes along = contiguousAxes(x.layout, fold.op.axes, hints);
    const Dim count = product(x.layout.selected(fold.op.axes).shape);
    generator.define("ROWS", product(y[1].shape));
    generator.define("COLUMNS", product(y[2].shape));
    generator.define("COUNT", count);
    generator.define("PARTS", fold.parts);
    generator.define("RUN", along.empty() ? 8 : 256);
    generator.define("ALONG", along.empty() ? 0 : 1);
    generator.define("RAGGED", count.isMultipleOf(kLanes) ? 0 : 1);
    generator.defineText("VALUE", kindOf(fold.type));
    generator.defineText("START", fold.start.text);
    generator.defineText("TAKE(element, place)", fold.take({"element", generator.typeOf(x)}, "place").text);
    generator.defineText("COMBINE(a, b)", generator.binary(reductionOf(fold.op.kind).combine, fold.type, fold.type));
    generator.defineText("FINISH(total)", fold.finish(generator, {"total", fold.type}).text);
    generator.load("load_x", x, [&](const Layout& layout) {
        const Coordinates kept = rowsAndColumns(keptAxes(fold.op, layout), region.innermost);
        return along.empty() ? Coordinates{kept[0], layout.selected(fold.op.axes), kept[1]}
                             : Coordinates{kept[0], kept[1], layout.selected(along)};
    });
    generator.store(withParts);

    KernelSpec spec{fold.family, embedded::reduce_kernel, {}};
    const Dim items = product(y[1].shape) * divideUp(product(y[2].shape), kLanes);
    constexpr std::pair<int, int> kWorkgroups[] = {{64, 1},  {16, 1},  {32, 4}, {16, 8},  {8, 16},
                                                   {32, 8},  {16, 16}, {4, 32}, {8, 32},  {4, 64},
                                                   {2, 128}, {1, 32},  {1, 64}, {1, 128}, {1, 256}};
    for (const auto& [outputs, slices] : kWorkgroups) {
        const int sliced = slices > 1 ? 1 : 0;
        Variant variant{formatted("#define SLICED {}\n", sliced),
                        along.empty() ? Workgroup{outputs, slices, 1} : Workgroup{slices, outputs, 1},
                        divideUp(items, outputs) * fold.parts, sliced * (isHeldAsReal(fold.type) ? 1 : 2)};
        const int64_t width = along.empty() ? 1 : kLanes;
        variant.iterations = divideUp(count, slices * fold.parts * width) + 256;
        const auto loads =
            static_cast<double>(divideUp(count.evaluate(hints.sizes), slices * fold.parts * width) * width);
        const double levels = std::bit_width(static_cast<unsigned>(slices)) - 1;
        // Neighbouring invocations should read at least a cache line together.
        const double bytes = loads * variant.workgroup[1] * std::max(variant.workgroup[0], 4) * kVectorBytes;
        variant.cost = estimateCost(variant, {1 + loads / 4 + levels / 6, 4 * (loads + levels), bytes}, hints);
        spec.variants.push_back(std::move(variant));
    }
    return spec;
}

/// Returns how many workgroups should share each output, so that a large input with few outputs fills the device.
int64_t partsFor(const Region& region, const Axes& axes, const Hints& hints) {
    constexpr int64_t kMinPerGroup = 1 << 14;
    const Layout& x = region.inputs[0].layout;
    const int64_t elements = product(x.shape).evaluate(hints.sizes);
    const int64_t outputsOfGroup = contiguousAxes(x, axes, hints).empty() ? 32 * kLanes : kLanes;
    const int64_t groups =
        divideUp(std::max<int64_t>(product(region.output.layout.shape).evaluate(hints.sizes), 1), outputsOfGroup);
    const int64_t parts = std::min(16 * hints.computeUnits, elements / kMinPerGroup) / groups;
    return parts >= 4 && elements >= 32 * kMinPerGroup ? parts : 1;
}

void addFold(Stages& stages, Region region, Fold fold) {
    if (const int64_t parts = partsFor(region, fold.op.axes, stages.hints); parts > 1) {
        Shape shape = region.output.layout.shape;
        shape.insert(shape.begin(), parts);
        if (region.innermost < 0) shape.emplace_back(1);
        TensorView partial = stages.temporary({fold.type, shape}, std::max<int64_t>(region.innermost, 0) + 1);
        if (region.innermost < 0) partial.layout = partial.layout.selected({0});
        Fold first = fold;
        first.parts = parts;
        first.finish = [](Generator& /*generator*/, const Lanes& result) { return result; };
        stages.add({region.op, fold.type, region.inputs, partial, region.innermost, {}, region.nodes},
                   specifierOf(specifyFold, first));
        region.inputs = {{partial}};
        fold.op = {fold.op.kind, {0}, false};
        fold.take = [](const Lanes& x, const std::string& /*place*/) { return x; };
    }
    stages.add(std::move(region), specifierOf(specifyFold, fold));
}

void createReduce(Stages& stages, const Region& region) {
    const auto& op = std::get<Reduce>(region.op);
    const DataType held = heldType(region.type);
    const Dim count = product(region.inputs[0].layout.selected(op.axes).shape);
    const auto finish = [=, type = region.type](Generator& generator, Lanes result) {
        if (op.kind == Reduce::Kind::Mean) {
            const std::string size = generator.text(count);
            const std::string divisor = held == DataType::Float32 ? formatted("splat(toFloat({}))", size)
                                                                  : formatted("splatLong(toWord({}), 0u)", size);
            result = count == 0 && isFloat(type) ? literal(NAN)
                                                 : generator.apply(Function::Div, held, {result, {divisor, held}});
        }
        return converted(result, type);
    };
    addFold(
        stages, region,
        {formatted("reduce_{}", reductionOf(op.kind).name), op, held, literal(reference::startOf(op.kind, region.type)),
         [](const Lanes& x, const std::string& /*place*/) { return x; }, finish});
}

// ArgReduce is a Max over 64-bit numbers, whose high word is an element's sort key and whose low word ranks its index.
// Ties therefore resolve the same way however the work is split. A 64-bit element leaves no room for the index, so one
// reduction finds the best value, and a second finds the index of an element that equals it.
void createArgReduce(Stages& stages, const Region& given) {
    Region region = given;
    ArgReduce op = std::get<ArgReduce>(region.op);
    const std::string family = familyOf(op);
    Input& x = region.inputs[0];
    if (const DataType type = stages.schedule.typeOf(x); bitsOf(type) == 64) {
        const TensorView best = stages.temporary({type, region.output.layout.shape}, region.innermost);
        const Reduce findBest{op.largest ? Reduce::Kind::Max : Reduce::Kind::Min, {op.axis}};
        createReduce(stages, {findBest, type, {x}, best, region.innermost, {}, region.nodes});
        using Kind = Expression::Argument::Kind;
        x.prologue =
            x.prologue.then({{{Function::Equal, DataType::Bool, {{Kind::Anchor, type}, {Kind::Operand, type}}}},
                             {{best.storage, best.layout.broadcast(x.layout.shape)}}});
        op.largest = true;
    }
    const auto take = [op](const Lanes& element, const std::string& place) -> Lanes {
        std::string key = keysOf(element).text + ".high";
        if (!op.largest) key = isFloat(element.type) ? formatted("leastFirst({})", key) : "~" + key;
        return {formatted("longs({}({}), {})", op.last ? "" : "~", place, key), DataType::UInt64};
    };
    const auto finish = [op](Generator& /*generator*/, const Lanes& result) -> Lanes {
        return {formatted("longs({}{}.low, ZEROS)", op.last ? "" : "~", result.text), DataType::Int64};
    };
    addFold(
        stages, region,
        {family, {Reduce::Kind::Max, {op.axis}}, DataType::UInt64, literal({.type = DataType::UInt64}), take, finish});
}

/// Lowers an integer MatMul to a Sum over K of the elementwise product of two broadcast views.
void createIntegerMatMul(Stages& stages, const Region& given) {
    using Kind = Expression::Argument::Kind;
    Region region = given;
    const Input& a = given.inputs[0];
    const Input& b = given.inputs[1];
    Shape shape = region.output.layout.shape;
    shape.insert(shape.end() - 1, a.layout.shape.back());
    const TensorView right{b.storage, b.layout.withAxis(std::ssize(b.layout.shape) - 2).broadcast(shape)};
    const Expression product{
        {{Function::Mul, region.type, {{Kind::Anchor, region.type}, {Kind::Operand, region.type}}}}, {right}};
    region.inputs = {{{a.storage, a.layout.withAxis(std::ssize(a.layout.shape)).broadcast(shape)}, product}};
    region.op = Reduce{Reduce::Kind::Sum, {std::ssize(shape) - 2}, false};
    createReduce(stages, region);
}

}  // namespace

const Creator<Create> kReduce{Reduce::kName, std::nullopt, createReduce};
const Creator<Create> kArgReduce{ArgReduce::kName, std::nullopt, createArgReduce};
const Creator<Create> kIntegerMatMul{MatMul::kName, std::nullopt, createIntegerMatMul};

}  // namespace minnow::impl::gpu
