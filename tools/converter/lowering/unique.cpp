#include "converter/lowering/unique.hpp"

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::converter {

Distinct distinctSlices(Var x, int64_t axis, bool sorted) {
    const Var inverse = add(RankRows{}, {flatten(moveAxis(x, axis, 0), 1)});
    const Var count = maximum(largest(inverse, {0}), -1) + 1;
    const Var first = scatter(expand(x.size(axis), {count}), 0, {inverse}, positions(inverse, 0), Function::Min);
    if (sorted) return {first, inverse};
    const Var order = add(TopK{0, false}, {first, first.sizes()});
    const Var ranks = scatter(expand(x.integer(0), {first.sizes()}), 0, {order}, positions(order, 0));
    return {gather(first, 0, {order}), gather(ranks, 0, {inverse})};
}

}  // namespace minnow::impl::converter
