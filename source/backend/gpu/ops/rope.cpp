// The GPU's Rope (rotary position embedding), a pointwise kernel in which each element also reads its pair's other one.

#include "backend/gpu/ops/pointwise.hpp"
#include "embedded/rope_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

KernelSpec specifyRope(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const auto& op = std::get<Rope>(region.op);
    const Shape& shape = region.output.layout.shape;
    const auto last = std::ssize(shape) - 1;
    const bool isInVectors = shape[last].isMultipleOf(kLanes) && op.pairs % (op.interleaved ? 2 : kLanes) == 0;
    Pointwise kernel(generator, isInVectors ? Axes{} : Axes{last});
    const Mapping mapping = [&](const Layout& layout) {
        Shape all = shape;
        all[last] = layout.shape.back();
        Coordinates coordinates = rowsAndColumns(layout.broadcast(all), last);
        if (!isInVectors) coordinates.emplace_back();
        return coordinates;
    };
    generator.load("load_x", region.inputs[0], mapping);
    generator.load("load_cosine", region.inputs[1], mapping);
    generator.load("load_sine", region.inputs[2], mapping);
    generator.defineText("LOAD(name, column)", isInVectors ? "name(row, column)" : "name(row, column, 0)");
    generator.defineText(
        "ROW",
        kernel.position(Layout::dense({shape.begin(), shape.end() - 1}).withAxis(last).broadcast(shape).strides));
    generator.defineText("COLUMN", kernel.position(last));
    generator.define("PAIRS", op.pairs);
    generator.define("INTERLEAVED", op.interleaved ? 1 : 0);
    generator.define("IN_VECTORS", isInVectors ? 1 : 0);
    generator.define("HAS_FULL_TABLES", region.inputs[1].layout.shape.back() == op.pairs ? 0 : 1);
    return kernel.finish("rope", embedded::rope_kernel, hints);
}

}  // namespace

const Creator<Create> kRope{Rope::kName, DataType::Float32, oneStage<specifyRope>};

}  // namespace minnow::impl::gpu
