#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

using Kind = Reduce::Kind;

Axes axesToReduce(SourceNode& n) {
    const bool emptyMeansNone = n.flag("noop_with_empty_axes");
    const Axes axes = n.integersOrInput("axes", 1).value_or(Axes{});
    return axes.empty() && !emptyMeansNone ? axesOf(n[0].rank()) : axes;
}

Var reduced(SourceNode& n, Kind kind, Var x) { return reduce(kind, x, axesToReduce(n), n.flag("keepdims", true)); }

template <Kind K>
Results plain(SourceNode& n) {
    return reduced(n, K, n[0]);
}

template <Kind K>
Results globalPool(SourceNode& n) {
    return reduce(K, n[0], axesOf(n[0].rank(), {0, 1}));
}

/// Before opset 13, all the axes from `axis` on count as one.
template <Var (*Normalize)(Var, int64_t)>
Results normalized(SourceNode& n) {
    const Var x = n[0];
    const int64_t axis = x.axis(n.integer("axis", n.opset() < 13 ? 1 : -1));
    if (n.opset() >= 13 || axis == x.rank() - 1) return Normalize(x, axis);
    return reshape(Normalize(flatten(x, axis), 1), {x.sizes()});
}

constexpr Lowering kLowerings[] = {
    {"GlobalAveragePool", globalPool<Kind::Mean>},
    {"GlobalMaxPool", globalPool<Kind::Max>},
    {"LogSoftmax", normalized<logSoftmax>},
    {"ReduceL1", [](SourceNode& n) -> Results { return reduced(n, Kind::Sum, call(Function::Abs, {n[0]})); }},
    {"ReduceL2", [](SourceNode& n) -> Results { return sqrt(reduced(n, Kind::Sum, n[0] * n[0])); }},
    {"ReduceMax", plain<Kind::Max>},
    {"ReduceMean", plain<Kind::Mean>},
    {"ReduceMin", plain<Kind::Min>},
    {"ReduceProd", plain<Kind::Product>},
    {"ReduceSum", plain<Kind::Sum>},
    {"ReduceSumSquare", [](SourceNode& n) -> Results { return reduced(n, Kind::Sum, n[0] * n[0]); }},
    {"Softmax", normalized<softmax>},
};

}  // namespace

Lowerings reductionOps() { return kLowerings; }

}  // namespace minnow::impl::onnx
