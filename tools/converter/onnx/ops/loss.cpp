// Lowers the losses NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss, as forward computations.

#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

Var likelihoodLoss(SourceNode& n, Var logs) {
    const Var counts = n.has("ignore_index") ? !equal(toInteger(n[1]), toScalar(n.constant(n.tensor("ignore_index"))))
                                             : equal(n[1], n[1]);
    const Var classes = select(counts, n[1], 0);
    const Var weights = select(counts, n.optional(2) ? gather(n[2], 0, {classes}) : logs.scalar(1), 0);
    const Var losses =
        select(counts, -squeeze(gather(logs, 0, elementIndices(unsqueeze(classes, {1}), 1)), {1}) * weights, 0);
    enum class Total : uint8_t { Mean, Sum, None };
    const auto total =
        n.choice<Total>("reduction", {{"mean", Total::Mean}, {"sum", Total::Sum}, {"none", Total::None}});
    if (total == Total::None) return losses;
    const Var all = sum(losses, axesOf(losses.rank()), false);
    return total == Total::Sum ? all : all / sum(weights, axesOf(weights.rank()), false);
}

Items crossEntropyLoss(SourceNode& n) {
    const Var logs = logSoftmax(n[0], 1);
    return Vars{likelihoodLoss(n, logs), logs};
}

}  // namespace

const Lowerings kLossOps = {
    {"NegativeLogLikelihoodLoss", [](SourceNode& n) -> Items { return likelihoodLoss(n, n[0]); }},
    {"SoftmaxCrossEntropyLoss", crossEntropyLoss},
};

}  // namespace minnow::impl::onnx
