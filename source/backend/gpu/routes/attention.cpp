// The flash attention route. It matches MatMul, softmax and MatMul, with their scales, mask and layout changes, and
// offers one fused kernel (attention.kernel) that never stores the scores. It also offers two GEMMs around a fused
// softmax, which may win at large batches.

#include <bit>
#include <cmath>

#include "backend/gpu/routes/routes.hpp"
#include "backend/gpu/tuning/cost.hpp"
#include "embedded/attention_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

/// The operands of softmax(score(q k)) v, where `score` applies the scale and the mask.
struct Attention {
    Input q;
    Input k;
    Input v;
    Expression score;
    bool dropsNan;  ///< A probability that is NaN counts as 0, as in PyTorch's exports.
};

struct Softmax {
    TensorView x;
    bool dropsNan;
};

/// Returns the softmax that the regions compute, if they are one along the last axis. They must come from
/// matchRowReductions(), which has checked that they work row by row.
std::optional<Softmax> asSoftmax(const Members& members) {
    if (members.size() != 4) return std::nullopt;
    const std::vector<const Region*> all(members.begin(), members.end());
    const auto isBare = [](const Region* region, Reduce::Kind kind) {
        const auto* op = std::get_if<Reduce>(&region->op);
        return op && op->kind == kind && region->inputs[0].prologue.steps.empty() && region->epilogue.steps.empty();
    };
    const auto reads = [](const TensorView& tensor, const Region* writer) {
        return tensor.storage == writer->output.storage;
    };
    const TensorView& x = all[0]->inputs[0];
    const std::string tail = all[3]->epilogue.text();
    const bool dropsNan = tail == "div(x, o0) equal(s0, s0) not(s1) select(s2, 0, s0)";
    const bool fits = isBare(all[0], Reduce::Kind::Max) && isA<Elementwise>(all[1]->op) &&
                      all[1]->epilogue.text() == "sub(x, o0) exp(s0)" && all[1]->inputs[0].storage == x.storage &&
                      isSameView(all[1]->inputs[0].layout, x.layout) && reads(all[1]->epilogue.operands[0], all[0]) &&
                      isBare(all[2], Reduce::Kind::Sum) && reads(all[2]->inputs[0], all[1]) &&
                      (dropsNan || tail == "div(x, o0)") && reads(all[3]->inputs[0], all[1]) &&
                      reads(all[3]->epilogue.operands[0], all[2]) &&
                      all[3]->innermost == std::ssize(x.layout.shape) - 1;
    return fits ? std::optional(Softmax{x, dropsNan}) : std::nullopt;
}

/// Lists the workgroup shapes of the flash attention kernel. `shape` is [keys, depth of q and k, columns of v].
std::vector<Variant> variantsOf(const Dim& batches, const Shape& shape, const Dim& queries, int unit,
                                const Hints& hints) {
    const Sizes sizes = evaluate(shape, hints.sizes);
    const auto [keys, depth, vectors] = std::tuple(sizes[0], divideUp(sizes[1], kLanes), divideUp(sizes[2], kLanes));
    std::vector<Variant> variants;
    constexpr std::pair<int, int> kWorkgroups[] = {{16, 2}, {16, 8}, {32, 1},  {32, 2},  {32, 4}, {64, 1},
                                                   {64, 2}, {64, 4}, {128, 1}, {128, 2}, {256, 1}};
    for (const auto& [width, down] : kWorkgroups) {
        const int64_t across =
            std::clamp<int64_t>(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(vectors))), 4, width);
        Variant variant{formatted("#define ACROSS {}\n", across),
                        {width, down, 1},
                        batches * divideUp(queries, kLanes * down) * divideUp(shape[2], kLanes * across),
                        5};
        variant.iterations =
            divideUp(shape[0], kLanes * width) * (divideUp(shape[1], unit) + width / 8 + across / 4 + 4) + 2 * width;
        const auto chunks = static_cast<double>(divideUp(keys, kLanes * width));
        const int64_t scorers = std::clamp<int64_t>(divideUp(keys, kLanes), 1, width);
        const double busy = std::min(1.0, static_cast<double>(roundUp(scorers, 32)) / width);
        const auto scoring = static_cast<double>(depth);
        const auto summing = static_cast<double>(divideUp(scorers, 4 * width / across));
        variant.cost =
            estimateCost(variant,
                         {2 + chunks * (scoring * 4 / unit + summing),
                          chunks * (busy * scoring * 22 + summing * 100 + 2 * static_cast<double>(scorers) + 40),
                          static_cast<double>(keys * (depth + across) * kVectorBytes),
                          chunks * (busy * scoring * 36 + summing * 32 + static_cast<double>(scorers)), 128},
                         hints);
        variants.push_back(std::move(variant));
    }
    return variants;
}

KernelSpec specifyAttention(Generator& generator, const Hints& hints, const Attention& attention) {
    const Shape& shape = generator.region().output.layout.shape;
    const auto last = std::ssize(shape) - 1;
    const auto matrices = [&](int64_t down, int64_t across) {
        return [=, &shape](const Layout& layout) {
            const Layout all = spreadOverBatches(layout, shape);
            return Coordinates{all.selected(axesOf(last - 1)), all.selected({down}), all.selected({across})};
        };
    };
    generator.load("load_q", attention.q, matrices(last - 1, last));
    generator.load("load_k", attention.k, matrices(last, last - 1));
    generator.load("load_v", attention.v, matrices(last - 1, last));
    generator.compute("score", 3, attention.score, matrices(last - 1, last));
    generator.store(matrices(last - 1, last));
    const Dim& depth = attention.q.layout.shape.back();
    const Dim& keys = attention.k.layout.shape.back();
    const int unit = depth.isMultipleOf(16) ? 16 : 4;
    generator.define("QUERIES", shape[last - 1]);
    generator.define("KEYS", keys);
    generator.define("DEPTH", depth);
    generator.define("UNIT", unit);
    generator.define("RAGGED_DEPTH", depth.isMultipleOf(kLanes) ? 0 : 1);
    generator.define("COLUMNS", shape[last]);
    generator.define("DROPS_NAN", attention.dropsNan ? 1 : 0);
    generator.defineText("LOWEST", literal(-INFINITY).text);
    return {"attention", embedded::attention_kernel,
            variantsOf(product(std::span(shape).first(last - 1)), {keys, depth, shape[last]}, shape[last - 1], unit,
                       hints)};
}

}  // namespace

RouteChoice matchAttention(const Dataflow& flow, const Region& last, const Hints& hints) {
    const auto isGemm = [](const Region* region) {
        return region && isA<MatMul>(region->op) && region->type == DataType::Float32;
    };
    const Region* normalized = isGemm(&last) ? flow.feederOf(last.inputs[0]) : nullptr;
    if (!normalized) return {};
    const RouteChoice rows = matchRowReductions(flow, *normalized, hints);
    const std::optional<Softmax> softmax = asSoftmax(rows.members);
    const Region* scores = softmax ? flow.writerFor(softmax->x.storage, rows.members) : nullptr;
    if (!isGemm(scores) || !isSameView(scores->output.layout, softmax->x.layout) ||
        product(softmax->x.layout.shape) == 0)
        return {};

    RouteChoice choice{rows.members, {}};
    choice.members.insert({scores, &last});
    const Attention attention{flow.inlined(scores->inputs[0], choice.members),
                              flow.inlined(scores->inputs[1], choice.members),
                              flow.inlined(last.inputs[1], choice.members), scores->epilogue, softmax->dropsNan};
    const Specifier specifier = specifierOf(specifyAttention, attention);
    choice.routes.push_back({"fused", [=, stage = choice.asOneStage(), flops = scores->flops() + last.flops()](
                                          Stages& stages) { stages.add(stage, specifier, flops); }});
    choice.routes.push_back({"softmax", [rows, members = choice.members](Stages& stages) {
                                 for (const Region* member : members) {
                                     if (member == &rows.last()) rows.routes[0].add(stages);
                                     if (!rows.members.contains(member)) stages.addPlain(*member);
                                 }
                             }});
    return choice;
}

}  // namespace minnow::impl::gpu
