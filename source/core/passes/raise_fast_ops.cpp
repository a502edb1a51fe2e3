#include <algorithm>

#include "core/ops/op_selection.hpp"
#include "core/passes/passes.hpp"
#include "core/passes/raising.hpp"

namespace minnow::impl {
namespace {

template <class... Kinds>
bool hasOp(const Graph& graph) {
    return std::ranges::any_of(graph.nodes, isA<Kinds...>, &Node::op);
}

}  // namespace

void raiseFastOps(Graph& graph) {
    if (isBuilt(Softmax::kName) && hasOp<Reduce>(graph)) raiseSoftmax(graph);
    if (isBuilt(Norm::kName) && hasOp<Reduce>(graph)) raiseNorm(graph);
    if (isBuilt(Norm::kName) && hasOp<Norm>(graph)) raiseGroupNorm(graph);
    if (isBuilt(Rope::kName) && hasOp<Slice>(graph) && hasOp<Concat>(graph)) raiseRope(graph);
    if (isBuilt(Attention::kName) && hasOp<Softmax>(graph)) raiseAttention(graph);
    if (isBuilt(Attention::kName) && hasOp<Attention>(graph)) readKvInPlace(graph);
    if (isBuilt(Slice::kName) && isBuilt(Concat::kName) && hasOp<ShapeOf>(graph)) dropShapeOnlyNodes(graph);
}

}  // namespace minnow::impl
