#include "backend/gpu/ops/norm.hpp"

#include <cmath>
#include <numeric>

#include "backend/gpu/ops/passes.hpp"
#include "backend/gpu/tuning/cost.hpp"
#include "embedded/norm_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

/// Returns whether a group of this many channels is wide enough to be read as a row of its own, in whole vectors.
bool isWideGroup(int64_t channels) { return channels % kLanes == 0 && channels >= 4 * kLanes; }

/// How a Norm or Softmax sees the tensors that have its shape. The columns are the innermost axis of its output, and
/// the lines are the other axes that it reduces.
struct NormView {
    explicit NormView(const Region& region) {
        const auto* softmax = std::get_if<Softmax>(&region.op);
        const Norm op = softmax ? Norm{{softmax->axis}} : std::get<Norm>(region.op);
        const int64_t width = op.groups > 1 ? region.output.layout.shape[op.channelAxis].number() / op.groups : 0;
        const bool spansColumns = op.groups > 1 && op.channelAxis == region.innermost && !isWideGroup(width);
        const bool splits = op.groups > 1 && !spansColumns;
        const auto moved = [&](int64_t axis) { return axis + (splits && axis >= op.channelAxis ? 1 : 0); };
        const int64_t columns = moved(region.innermost);
        Axes lines;
        for (const int64_t axis : op.axes) {
            if (axis != region.innermost) lines.push_back(moved(axis));
        }
        mapping = [=](const Layout& given) {
            const Layout all = splits ? given.split(op.channelAxis, op.groups, width) : given;
            Axes rows = axesOf(all.rank(), lines);
            std::erase(rows, columns);
            return Coordinates{all.selected(rows), all.selected(lines), all.selected({columns})};
        };
        const Coordinates y = mapping(region.output.layout);
        const int64_t span = spansColumns ? width : lines.size() == op.axes.size() ? 1 : 0;
        sets = {product(y[0].shape), product(y[1].shape), product(y[2].shape), span};
    }

    Mapping mapping;
    Sets sets;
};

KernelSpec specifyNorm(Generator& generator, const Hints& hints, const NormView& view) {
    const Region& region = generator.region();
    const bool storesParts = view.sets.parts > 1 && !view.sets.merges;
    generator.load("load_x", region.inputs[0], view.mapping);
    if (view.sets.merges) generator.load("load_part", region.inputs[1], eachAxis);
    generator.store(storesParts ? eachAxis : view.mapping);

    const auto* norm = std::get_if<Norm>(&region.op);
    generator.define("IS_SOFTMAX", norm ? 0 : 1);
    generator.defineText(norm ? "EPSILON" : "LOWEST",
                         literal(norm ? static_cast<float>(norm->epsilon) : -INFINITY).text);
    const int64_t passes = norm ? (norm->centers ? 2 : 1) : (std::get<Softmax>(region.op).isLog ? 3 : 2);
    return finishPasses(generator, formatted("{}{}", norm ? "norm" : "softmax", storesParts ? "_statistics" : ""),
                        embedded::norm_kernel, passes, view.sets, hints);
}

void createNorm(Stages& stages, const Region& region) { addNorm(stages, region, 1); }

/// A workgroup must be able to hold the fewest vectors that end with a whole group.
Refusal declineOddGroups(const Graph& graph, const Node& node) {
    constexpr int64_t kMaxChannels = 128;
    const auto& op = std::get<Norm>(node.op);
    if (op.groups == 1) return std::nullopt;
    const Dim& channels = graph.resultOf(node).shape[op.channelAxis];
    if (!channels.isNumber() || channels == 0) return "the channels are not a fixed, positive number";
    const int64_t width = channels.number() / op.groups;
    if (isWideGroup(width) || std::lcm(width, kLanes) <= kMaxChannels) return std::nullopt;
    return formatted("no Norm kernel for groups of {} channels", width);
}

}  // namespace

int64_t normParts(const Region& region, const Hints& hints) {
    constexpr int64_t kMinVectors = 512;  // A workgroup should have at least this many.
    constexpr int64_t kMaxParts = 128;
    const Sets sets = NormView(region).sets;
    const int64_t teams = std::max<int64_t>(sets.teams().evaluate(hints.sizes), 1);
    const int64_t teamsOfGroup = sets.span == 0 ? 1 : std::min<int64_t>(teams, 4);
    const int64_t parts = std::min({2 * hints.computeUnits / divideUp(teams, teamsOfGroup),
                                    sets.count().evaluate(hints.sizes) * teamsOfGroup / kMinVectors, kMaxParts});
    return std::max<int64_t>(parts, 1);
}

void addNorm(Stages& stages, const Region& region, int64_t parts) {
    NormView view(region);
    Region last = region;
    if (parts > 1) {
        view.sets.parts = parts;
        const Shape shape{view.sets.rows, parts, 2, view.sets.span == 0 ? kLanes : view.sets.columns};
        const TensorView partials = stages.temporary({region.type, shape}, 3);
        stages.add({region.op, region.type, region.inputs, partials, 3, {}, region.nodes},
                   specifierOf(specifyNorm, view));
        last.inputs.push_back({partials});
        view.sets.merges = true;
    }
    stages.add(std::move(last), specifierOf(specifyNorm, view));
}

const Creator<Create> kNorm{Norm::kName, DataType::Float32, createNorm, declineOddGroups};
const Creator<Create> kSoftmax{Softmax::kName, DataType::Float32, createNorm};

}  // namespace minnow::impl::gpu
