#include "backend/gpu/ops/pointwise.hpp"

#include <algorithm>

#include "embedded/bucketize_kernel.hpp"
#include "embedded/pointwise_kernel.hpp"

namespace minnow::impl::gpu {

namespace {

/// Returns the output axes that vectors run along. That is the innermost axis, but a dense output whose rows are not
/// whole vectors adds outer axes until they are.
Axes columnAxes(const Region& region) {
    const Layout& y = region.output.layout;
    if (region.innermost < 0) return {};
    if (!y.isDense() || !y.isContiguousAlong(region.innermost) || y.shape[region.innermost].isMultipleOf(kLanes))
        return {region.innermost};
    Axes axes;
    for (auto axis = std::ssize(y.shape); axis-- > 0 && !product(y.selected(axes).shape).isMultipleOf(kLanes);)
        axes.insert(axes.begin(), axis);
    return axes;
}

/// Returns a copying Reshape, in which an element has the same row-major index in the input and the output.
KernelSpec specifyReshape(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const Layout dense = Layout::dense(region.output.layout.shape);
    Pointwise kernel(generator, axesOf(dense.rank()));
    generator.load("load_x", region.inputs[0], asElements);
    return kernel.finish("reshape", formatted("    return load_x({}, 0);\n", kernel.position(dense.strides)), hints);
}

/// Returns a copying Concat. Each input is viewed in the output's shape, shifted to its place, and read only there.
KernelSpec specifyConcat(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const int64_t axis = std::get<Concat>(region.op).axis;
    const bool isInVectors = std::all_of(region.inputs.begin(), region.inputs.end() - 1, [&](const Input& part) {
        return part.layout.shape[axis].isMultipleOf(kLanes);
    });
    Pointwise kernel(generator, {axis}, isInVectors ? std::optional(axis) : std::nullopt);
    std::string body = formatted("    int at = {};\n", kernel.position(axis));
    Dim start = 0;
    for (size_t i = 0; i < region.inputs.size(); ++i) {
        Input part = region.inputs[i];
        const Dim end = start + part.layout.shape[axis];
        const auto shift = [&](Layout& layout) {
            layout.offset = layout.offset - start * layout.strides[axis];
            layout.shape = region.output.layout.shape;
        };
        shift(part.layout);
        for (TensorView& operand : part.prologue.operands) shift(operand.layout);
        kernel.load(formatted("load_part{}", i), part);
        body += formatted("    {}return load_part{}(HERE);\n",
                          i + 1 < region.inputs.size() ? formatted("if (at < {}) ", generator.text(end)) : "", i);
        start = end;
    }
    return kernel.finish("concat", body, hints);
}

KernelSpec specifyPad(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const Shape& shape = region.inputs[0].layout.shape;
    Axes axes = axesOf(shape.size());
    std::erase_if(axes, [&](int64_t axis) { return region.pads[axis] == 0 && region.pads[shape.size() + axis] == 0; });
    Pointwise kernel(generator, axes);
    kernel.load("load_x", region.inputs[0], [&](const Layout& x) {
        Coordinates seen{x};
        for (const int64_t axis : axes) {
            seen.push_back(x.selected({axis}));
            seen[0].strides[axis] = 0;
        }
        seen[0].shape = region.output.layout.shape;
        return seen;
    });

    if (std::get<Pad>(region.op).mode == Pad::Mode::Fill)
        generator.load("load_fill", region.inputs[1], [](const Layout& /*fill*/) { return Coordinates{{}}; });
    std::string body;
    std::string indices;
    for (const int64_t axis : axes) {
        const std::string name = formatted("i{}", axis);
        body += formatted("    int {} = {};\n{}", name, kernel.position(axis), undoPad(generator, region, axis, name));
        indices += name + ", ";
    }
    return kernel.finish("pad", formatted("{}    return load_x({}HERE);\n", body, indices), hints);
}

KernelSpec specifyRange(Generator& generator, const Hints& hints) {
    return Pointwise(generator).finish("range", "    return longs(countingFrom(c1), ZEROS);\n", hints);
}

KernelSpec specifyBucketize(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const DataType type = generator.typeOf(region.inputs[0]);
    const Dim& count = region.inputs[1].layout.shape[0];
    Pointwise kernel(generator);
    kernel.load("load_x", region.inputs[0]);
    generator.load("load_boundary", region.inputs[1], asElements);
    generator.define("COUNT", count);
    generator.defineText("VALUE", kindOf(type));
    const Function comparison = std::get<Bucketize>(region.op).right ? Function::Less : Function::LessOrEqual;
    generator.defineText("STOPS(a, b)", generator.binary(comparison, DataType::Bool, type));
    return kernel.finish("bucketize", embedded::bucketize_kernel, hints, 2);
}

Refusal declineFunctions(const Graph& graph, const Node& node) {
    const auto* op = std::get_if<Elementwise>(&node.op);
    const DataType type = graph.values[node.inputs.back()].type;
    if (!op || hasFunction(op->function, type)) return std::nullopt;
    return formatted("no {} kernel for {}", infoOf(op->function).name, nameOf(type));
}

}  // namespace

Pointwise::Pointwise(Generator& generator, const Axes& jumps, std::optional<int64_t> exempt)
    : generator_(generator), region_(generator.region()), columns_(columnAxes(region_)) {
    rows_ = axesOf(region_.output.layout.rank(), columns_);
    isByLane_ = std::ranges::find_first_of(columns_, jumps) != columns_.end() && (!exempt || columns_ != Axes{*exempt});
    generator.defineText("HERE", isByLane_ ? "c0, c1, 0" : "c0, c1");
}

void Pointwise::load(std::string_view name, const Input& input, const Mapping& see) {
    size_t count = 0;
    generator_.load(formatted("{}_at", name), input, [&](const Layout& layout) {
        Coordinates coordinates = see(layout);
        std::ranges::copy(split(coordinates[0]), std::back_inserter(coordinates));
        coordinates.erase(coordinates.begin());
        if (isByLane_) coordinates.emplace_back();
        count = coordinates.size();
        return coordinates;
    });
    // A second macro is needed so that HERE expands into separate arguments.
    const std::string indices =
        joined(axesOf(count - (isByLane_ ? 3 : 2)), "", [](int64_t i) { return formatted("i{}, ", i); });
    generator_.defineText(formatted("{}({}here)", name, indices),
                          formatted("{}_at_with(ARGUMENTS {}here)", name, indices));
}

std::string Pointwise::position(const std::vector<Dim>& strides) {
    Coordinates coordinates = split({region_.output.layout.shape, strides});
    for (Layout& coordinate : coordinates) coordinate = coordinate.merged();
    return formatted("({})", generator_.address(coordinates, 0));
}

std::string Pointwise::position(int64_t axis) {
    std::vector<Dim> strides(region_.output.layout.rank());
    strides[axis] = 1;
    return position(strides);
}

KernelSpec Pointwise::finish(std::string family, std::string_view body, const Hints& hints, double roundTrips,
                             const Dim& iterations) {
    const Dim rows = product(split(region_.output.layout)[0].shape);
    const Dim columns = product(split(region_.output.layout)[1].shape);
    const char* kind = kindOf(region_.type);
    generator_.define("ROWS", rows);
    generator_.define("COLUMNS", columns);
    generator_.function(kind, isByLane_ ? "compute_lane" : "compute", 2, body);
    if (isByLane_) {
        const std::string lanes = joined(axesOf(kLanes), ", ", [](int64_t lane) {
            return formatted("compute_lane(c0, min(c1 + {}, COLUMNS - 1))", lane);
        });
        generator_.function(kind, "compute", 2, formatted("    return {}_lanes({}, 0);\n", kind, lanes));
    }
    generator_.store([&](const Layout& layout) { return split(layout); });
    KernelSpec spec{std::move(family), embedded::pointwise_kernel, {}};
    generator_.defineText("RESULT", kind);
    for (const int tile : {1, 4}) {
        if (tile > 1 && iterations != 0) continue;
        addFlatVariants(spec, formatted("#define TILE {}\n", tile), divideUp(rows * divideUp(columns, kLanes), tile),
                        {roundTrips * (tile == 1 ? 1 : 2), 16 * roundTrips * tile}, hints,
                        iterations * (isByLane_ ? kLanes : 1));
    }
    return spec;
}

KernelSpec specifyCopy(Generator& generator, const Hints& hints) {
    Pointwise kernel(generator);
    kernel.load("load_x", generator.region().inputs[0]);
    return kernel.finish("copy", "    return load_x(HERE);\n", hints);
}

std::string undoPad(Generator& generator, const Region& pad, int64_t axis, std::string_view name) {
    // For each Pad::Mode, this code brings the position {0} into an axis of size {1}. It keeps every divisor at least 1
    // and every dividend non-negative.
    constexpr const char* kModes[] = {
        "if ({0} < 0 || {0} >= {1}) return load_fill(0);",
        "{0} = max(min({0}, {1} - 1), 0);",
        "{0} = max({0}, -{0}) % max(2 * {1} - 2, 1); {0} = min({0}, 2 * {1} - 2 - {0});",
        "{0} = {0} < 0 ? {1} - 1 - (-1 - {0}) % max({1}, 1) : {0} % max({1}, 1);",
    };
    const std::string before = generator.text(pad.pads[axis]);
    const char* mode = kModes[static_cast<int>(std::get<Pad>(pad.op).mode)];
    return formatted("    {} -= {};\n    {}\n", name, before,
                     formatted(fmt::runtime(mode), name, generator.text(pad.inputs[0].layout.shape[axis])));
}

void Stages::addThrough(const TensorView& y, const Region& region, Specifier specifier) {
    add({region.op, region.type, region.inputs, y, -1, {}, region.nodes}, std::move(specifier));
    add({Elementwise{}, region.type, {{y}}, region.output, region.innermost, region.epilogue, region.nodes},
        specifyCopy);
}

const Creator<Create> kElementwise{Elementwise::kName, std::nullopt, oneStage<specifyCopy>, declineFunctions};
const Creator<Create> kReshape{Reshape::kName, std::nullopt, oneStage<specifyReshape>};
const Creator<Create> kConcat{Concat::kName, std::nullopt, oneStage<specifyConcat>};
const Creator<Create> kPad{Pad::kName, std::nullopt, oneStage<specifyPad>};
const Creator<Create> kRange{Range::kName, std::nullopt, oneStage<specifyRange>};
const Creator<Create> kBucketize{Bucketize::kName, std::nullopt, oneStage<specifyBucketize>};

}  // namespace minnow::impl::gpu
