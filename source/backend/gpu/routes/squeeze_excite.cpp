// The squeeze-and-excitation route, which runs a global pool and two small GEMMs in two launches with no repeated work.
// In the first, each workgroup pools a few channels and writes their part of the first GEMM. The second adds up those
// parts and does the second GEMM. The resulting gates are applied in the prologue of whatever follows.

#include "backend/gpu/ops/gemm.hpp"
#include "backend/gpu/routes/routes.hpp"
#include "core/ops/reduction.hpp"
#include "core/schedule/layout_choice.hpp"
#include "embedded/squeeze_excite_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

constexpr int64_t kMaxHiddenVectors = 128;

/// The parameters of one launch of squeeze_excite.kernel.
struct Pooled {
    std::string family;
    Input x;
    Mapping mapX;
    Dim divisor;
    const Region* before;  ///< The region whose epilogue is applied to the pooled values.
    const Region* gemm;
    int64_t share;  ///< The vectors of input channels that one workgroup pools.
    int64_t parts;
};

Mapping vectorsOf(const Region& writer) {
    return [&writer](const Layout& layout) { return rowsAndColumns(layout, writer.innermost); };
}

/// Returns the writer of a GEMM's input, if the GEMM just multiplies each of that writer's rows by one matrix of fixed
/// shape. Returns null otherwise.
const Region* vectorSourceOf(const Dataflow& flow, const Region& region) {
    if (!isA<Conv, MatMul>(region.op) || region.type != DataType::Float32 || !region.inputs[1].layout.isStatic())
        return nullptr;
    const Region* writer = flow.writerFor(region.inputs[0]);
    const GemmProblem problem = problemOf(region);
    if (!writer || writer->innermost < 0 || problem.batches != 1 || problem.taps() != 1) return nullptr;
    const Layout& x = region.inputs[0].layout;
    const Coordinates read = rowsAndColumns(x, *requiredAxis(region.op, x.shape));
    const bool keepsPlaces =
        isA<MatMul>(region.op) ||
        (problem.window.further.empty() && problem.pixels() == problem.maps && product(read[0].shape) == problem.maps &&
         problem.window.down.before + problem.window.across.before == 0);
    const auto isSame = [](const Layout& a, const Layout& b) { return isSameView(a.merged(), b.merged()); };
    return keepsPlaces && std::ranges::equal(read, vectorsOf(*writer)(writer->output.layout), isSame) ? writer
                                                                                                      : nullptr;
}

KernelSpec specifyPooled(Generator& generator, const Hints& hints, const Pooled& stage) {
    const GemmProblem problem = problemOf(*stage.gemm);
    const Dim count = product(stage.mapX(stage.x.layout)[1].shape);
    const Mapping matrix = [](const Layout& w) { return rowsAndColumns(w, std::ssize(w.shape) - 1); };
    const TensorView& weights = stage.gemm->inputs[1];
    if (isA<Conv>(stage.gemm->op)) {
        loadConvWeights(generator, "load_w", weights, matrix);
    } else {
        generator.loadWeights("load_w", weights, axesOf(weights.layout.rank()), matrix);
    }
    generator.load("load_x", stage.x, stage.mapX);
    generator.compute("pooled", 2, stage.before->epilogue, vectorsOf(*stage.before));
    const Region& region = generator.region();
    generator.store([&](const Layout& y) {
        if (region.output.storage != stage.gemm->output.storage) return eachAxis(y);
        const Coordinates vectors = vectorsOf(region)(y);
        return Coordinates{{}, vectors[0], vectors[1]};
    });
    generator.define("COUNT", count);
    generator.define("DIVISOR", stage.divisor);
    generator.define("DEPTH", problem.depth);
    generator.define("COLUMNS", problem.columns);
    generator.define("SHARE", stage.share);
    generator.define("PARTS", stage.parts);

    KernelSpec spec{stage.family, embedded::squeeze_excite_kernel, {}};
    for (const int size : {128, 256, 512}) {
        for (const int across : {4, 16, 64}) {
            Variant variant{formatted("#define ACROSS {}\n", across),
                            {size, 1, 1},
                            problem.pixels() * stage.parts * divideUp(problem.columns, kLanes * across),
                            2};
            const int64_t poolers = size / stage.share;
            variant.iterations = divideUp(count, 8 * poolers) + stage.share + 2 * size;
            const auto pooling = static_cast<double>(divideUp(count.evaluate(hints.sizes), 8 * poolers));
            const auto multiplying = static_cast<double>(divideUp(stage.share, size / across));
            const auto combine = static_cast<double>(poolers + std::min<int64_t>(size / across, stage.share));
            const auto bytes =
                static_cast<double>(stage.share * (count.evaluate(hints.sizes) + kLanes * across) * kVectorBytes);
            variant.cost = estimateCost(variant,
                                        {1 + pooling + multiplying + combine / 48, 24 * pooling + 12 * multiplying + 20,
                                         bytes, 8 * pooling + 5 * multiplying},
                                        hints);
            spec.variants.push_back(std::move(variant));
        }
    }
    return spec;
}

void add(Stages& stages, Region region, const Pooled& stage) {
    for (const TensorView& operand : stage.before->epilogue.operands) region.inputs.push_back({operand});
    stages.add(std::move(region), specifierOf(specifyPooled, stage), stage.gemm->flops());
}

void addSqueezeExcite(Stages& stages, const Region& pool, const Region& first, const Region& second) {
    const auto& op = std::get<Reduce>(pool.op);
    const GemmProblem problem = problemOf(first);
    const int64_t vectors = divideUp(problem.depth.number(), kLanes);
    const int64_t share = std::clamp<int64_t>(vectors / 32, 2, 8);
    const int64_t parts = divideUp(vectors, share);
    const TensorView sums = stages.temporary({DataType::Float32, {parts, problem.pixels(), problem.columns}}, 2);
    const Mapping pixels = [&op, &pool](const Layout& x) {
        const Coordinates kept = vectorsOf(pool)(keptAxes(op, x));
        return Coordinates{kept[0], x.selected(op.axes), kept[1]};
    };
    const Dim divisor = op.kind == Reduce::Kind::Mean ? product(pool.inputs[0].layout.selected(op.axes).shape) : 1;
    add(stages,
        {first.op, first.type, {pool.inputs[0], first.inputs[1]}, sums, 2, {}, RouteChoice{{&pool, &first}}.nodes()},
        {"squeeze", pool.inputs[0], pixels, divisor, &pool, &first, share, parts});

    Region region = second;
    region.inputs[0] = {sums};
    const Mapping byPart = [](const Layout& x) { return eachAxis(x.selected({1, 0, 2})); };
    add(stages, region, {"excite", {sums}, byPart, 1, &first, &second, divideUp(problem.columns.number(), kLanes), 1});
}

}  // namespace

RouteChoice matchSqueezeExcite(const Dataflow& flow, const Region& last, const Hints& /*hints*/) {
    const Region* first = vectorSourceOf(flow, last);
    const Region* pool = first ? vectorSourceOf(flow, *first) : nullptr;
    const auto* op = pool ? std::get_if<Reduce>(&pool->op) : nullptr;
    if (!op || pool->type != DataType::Float32 || (op->kind != Reduce::Kind::Mean && op->kind != Reduce::Kind::Sum))
        return {};
    const GemmProblem problem = problemOf(*first);
    if (problem.depth * problem.columns == 0 || problem.columns.number() > kMaxHiddenVectors * kLanes ||
        product(pool->inputs[0].layout.shape) == 0)
        return {};
    return {{pool, first, &last},
            {{"fused", [=, &last](Stages& stages) { addSqueezeExcite(stages, *pool, *first, last); }}}};
}

}  // namespace minnow::impl::gpu
