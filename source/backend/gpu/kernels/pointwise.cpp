#include "backend/gpu/kernels/cost.hpp"
#include "embedded/pointwise_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

/// Completes a kernel whose load_x(row, column) is defined.
Design finish(Generator& generator, std::string family, const Mapping& mapping, const Hints& hints) {
    const Coordinates y = mapping(generator.region().output.layout);
    generator.define("ROWS", product(y[0].shape));
    generator.define("COLUMNS", product(y[1].shape));
    generator.store(mapping);
    Design design{std::move(family), embedded::pointwise_kernel, {}};
    addFlatVariants(design, "", product(y[0].shape) * divideUp(product(y[1].shape), kLanes), {1, 16}, hints);
    return design;
}

Mapping byInnermost(const Region& region) {
    return [&region](const Layout& layout) { return rowsAndColumns(layout, region.innermost); };
}

/// load_x from `element(row, column)`, one lane at a time.
void gatherLanes(Generator& generator) {
    const Region& region = generator.region();
    const Dim last = product(rowsAndColumns(region.output.layout, region.innermost)[1].shape) - 1;
    const std::string lanes = joined(axesOf(kLanes), ", ", [&](int64_t lane) {
        return formatted("element(c0, min(c1 + {}, {}))", lane, generator.text(last));
    });
    generator.function("vec4", "load_x", 2, formatted("    return vectorOf({});\n", lanes));
}

Design createElementwise(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    generator.load("load_x", region.inputs[0], byInnermost(region));
    return finish(generator, "copy", byInnermost(region), hints);
}

/// An element has the same row-major index on both sides.
Design createReshape(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    generator.loadElement("load_flat", region.inputs[0], [](const Layout& layout) { return Coordinates{layout}; });
    const std::string index = generator.address(byInnermost(region)(Layout::dense(region.output.layout.shape)), 0);
    generator.function("float", "element", 2, formatted("    return load_flat({});\n", index));
    gatherLanes(generator);
    return finish(generator, "reshape", byInnermost(region), hints);
}

/// Across the vectors, each lane picks its part. On any other axis, which is then the fastest of the rows, a whole
/// vector does.
Design createConcat(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const int64_t axis = std::get<Concat>(region.op).axis;
    const int64_t innermost = region.innermost;
    const bool byLane = axis == innermost;
    const Axes outer = axesOf(region.output.layout.rank(), {axis, innermost});

    std::string body;
    if (!byLane) {
        body = formatted("    int at = c0 % {0};\n    c0 /= {0};\n", generator.text(region.output.layout.shape[axis]));
    }
    Dim start = 0;
    for (size_t i = 0; i < region.inputs.size(); ++i) {
        const std::string name = formatted("load_part{}", i);
        const Dim end = start + region.inputs[i].layout.shape[axis];
        if (byLane) {
            generator.loadElement(name, region.inputs[i], byInnermost(region));
        } else {
            generator.load(name, region.inputs[i], [&](const Layout& part) {
                return Coordinates{part.selected(outer), part.selected({axis}), part.selected({innermost})};
            });
        }
        const char* at = byLane ? "c1" : "at";
        body += i + 1 < region.inputs.size() ? formatted("    if ({} < {}) ", at, generator.text(end)) : "    ";
        body += formatted("return {}(c0, {} - {}{});\n", name, at, generator.text(start), byLane ? "" : ", c1");
        start = end;
    }
    if (byLane) {
        generator.function("float", "element", 2, body);
        gatherLanes(generator);
        return finish(generator, "concat", byInnermost(region), hints);
    }
    generator.function("vec4", "load_x", 2, body);
    Axes rows = outer;
    rows.push_back(axis);
    const Mapping mapping = [&](const Layout& y) { return Coordinates{y.selected(rows), y.selected({innermost})}; };
    return finish(generator, "concat", mapping, hints);
}

}  // namespace

const Creator<Create> kElementwise{Elementwise::kName, DataType::Float32, createElementwise};
const Creator<Create> kReshape{Reshape::kName, DataType::Float32, createReshape};
const Creator<Create> kConcat{Concat::kName, DataType::Float32, createConcat};

}  // namespace minnow::impl::gpu
