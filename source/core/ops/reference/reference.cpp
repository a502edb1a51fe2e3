#include <algorithm>

#include "core/base/error.hpp"
#include "core/ops/op_selection.hpp"
#include "core/ops/reference/kernels.hpp"
#include "core/ops/shape_rules.hpp"

namespace minnow::impl::reference {

void run(const Op& op, Inputs inputs, Tensor& y) {
    // An empty result needs no work, and a kernel might still loop over its other axes, which may be long.
    if (y.count() == 0 && !isShapedByRunning(op)) return;
    if (const auto quantizedInput = std::ranges::find_if(inputs, &Tensor::quantized); quantizedInput != inputs.end()) {
        const Tensor expanded = (*quantizedInput)->denseCopy();
        std::vector others(inputs.begin(), inputs.end());
        others[quantizedInput - inputs.begin()] = &expanded;
        return run(op, others, y);
    }
    if (isStridedView(op)) {
        return withOperands(op, inputs, [&](Operands operands) {
            copyView(*inputs[0], viewLayout(op, operands, toShape(y.sizes()), layoutOf(*inputs[0])), y, layoutOf(y));
        });
    }
    std::visit(
        [&]<class Kind>(const Kind& kind) {
            // A decomposition folds its sizes and positions with Concat and Range, which then appear in no list of ops.
            if constexpr (!isBuilt(Kind::kName) && !std::is_same_v<Kind, Concat> && !std::is_same_v<Kind, Range>) {
                unsupported("this build of Minnow leaves out {}", Kind::kName);
            } else if constexpr (requires { kernel(kind, inputs, y); }) {
                kernel(kind, inputs, y);
            } else {
                fail(Fault::Internal, "{} has no reference kernel", nameOf(op));
            }
        },
        op);
}

Tensor compute(const Op& op, Inputs inputs) {
    const TensorType type = withOperands(op, inputs, [&](Operands operands) { return inferTypes(op, operands)[0]; });
    Tensor y(type.type, evaluate(type.shape));
    run(op, inputs, y);
    return y;
}

}  // namespace minnow::impl::reference
