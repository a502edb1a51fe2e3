// Lowers the ops that reduce or scan along axes: the Reduce family, ArgMax, ArgMin, CumSum, CumProd, LogCumSumExp,
// Softmax, LogSoftmax and Hardmax.

#include "converter/onnx/ops/ops.hpp"
#include "core/composite/control_flow.hpp"

namespace minnow::impl::onnx {
namespace {

using Kind = Reduce::Kind;

Var reduced(SourceNode& n, Kind kind, Var x) {
    const bool keepDims = n.flag("keepdims", true);
    const bool emptyMeansNone = n.flag("noop_with_empty_axes");
    const std::optional<Var> axes = n.integersOrInput("axes", 1);
    if (!axes || axes->shape()[0] == 0) return reduce(kind, x, emptyMeansNone ? Axes{} : axesOf(x.rank()), keepDims);
    return reduceAxes(kind, x, *axes, keepDims);
}

template <Kind K>
Items plain(SourceNode& n) {
    return reduced(n, K, n[0]);
}

Items logSumExp(SourceNode& n) {
    const Var x = isFloat(n[0].type()) ? n[0] : cast(n[0], DataType::Float64);
    return cast(reduced(n, Kind::LogSumExp, x), n[0].type());
}

template <bool Largest>
Items argReduce(SourceNode& n) {
    const int64_t axis = n[0].axis(n.integer("axis", 0));
    const Var y = add(ArgReduce{axis, Largest, n.flag("select_last_index")}, {n[0]});
    return n.flag("keepdims", true) ? y : squeeze(y, {axis});
}

template <bool Multiplies>
Items cumulative(SourceNode& n) {
    const bool exclusive = n.flag("exclusive");
    const bool reverse = n.flag("reverse");
    return forAxis(n[1], n[0].rank(), {n[0]}, [&](const Vars& x, int64_t axis) {
        const Var y = add(Scan{axis, Multiplies, exclusive}, {reverse ? flip(x[0], axis) : x[0]});
        return reverse ? flip(y, axis) : y;
    });
}

/// Lowers LogCumSumExp as a parallel prefix scan: iteration i combines each element with the one 2^i before it.
Items logCumSumExp(SourceNode& n) {
    const int64_t axis = n[0].axis(n.integer("axis", 0));
    Sizes powers{1};
    while (powers.back() < INT32_MAX) powers.push_back(2 * powers.back());
    const Var distances = n[0].integers(powers);
    return repeat(sum(toInteger(distances < n[0].size(axis)), {0}), {n[0]}, {distances}, [&](Subgraph& step) {
        const Var x = step.input(1);
        const Var earlier = positions(x, axis) - step.input(2);
        const Var shifted = gather(x, axis, {maximum(toList(earlier), 0)});
        return Vars{select(earlier < 0, x, call(Function::LogAddExp, {x, shifted}))};
    });
}

Var hardmax(Var x, int64_t axis) { return cast(equal(add(ArgReduce{axis}, {x}), positions(x, axis)), x.type()); }

/// Lowers Softmax, LogSoftmax or Hardmax. Before opset 13, all the axes from `axis` on count as one.
template <Var (*Normalize)(Var, int64_t)>
Items normalized(SourceNode& n) {
    const Var x = n[0];
    const int64_t axis = x.axis(n.integer("axis", n.opset() < 13 ? 1 : -1));
    if (n.opset() >= 13 || axis == x.rank() - 1) return Normalize(x, axis);
    return reshape(Normalize(flatten(x, axis), 1), {x.sizes()});
}

}  // namespace

const Lowerings kReductionOps = {
    {"ArgMax", argReduce<true>},
    {"ArgMin", argReduce<false>},
    {"CumProd", cumulative<true>},
    {"CumSum", cumulative<false>},
    {"Hardmax", normalized<hardmax>},
    {"LogCumSumExp", logCumSumExp},
    {"LogSoftmax", normalized<logSoftmax>},
    {"ReduceL1", [](SourceNode& n) -> Items { return reduced(n, Kind::Sum, abs(n[0])); }},
    {"ReduceL2", [](SourceNode& n) -> Items { return sqrt(reduced(n, Kind::Sum, n[0] * n[0])); }},
    {"ReduceLogSum", [](SourceNode& n) -> Items { return log(reduced(n, Kind::Sum, n[0])); }},
    {"ReduceLogSumExp", logSumExp},
    {"ReduceMax", plain<Kind::Max>},
    {"ReduceMean", plain<Kind::Mean>},
    {"ReduceMin", plain<Kind::Min>},
    {"ReduceProd", plain<Kind::Product>},
    {"ReduceSum", plain<Kind::Sum>},
    {"ReduceSumSquare", [](SourceNode& n) -> Items { return reduced(n, Kind::Sum, n[0] * n[0]); }},
    {"Softmax", normalized<softmax>},
};

}  // namespace minnow::impl::onnx
