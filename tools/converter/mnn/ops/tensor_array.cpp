// Lowers MNN's TensorArray ops, which come from TensorFlow's tensor arrays and ONNX's sequences. An array is one tensor
// [length, ...], so its elements share a shape. An op takes a handle first and the array last, and the handle is
// ignored.

#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {
namespace {

/// Returns the array at this input. If it is still blank, it becomes zeros for elements like those along the first axis
/// of `elements`.
Var arrayFor(Operator& n, size_t input, Var elements) {
    const MnnTensor& array = n.input(input);
    n.order = n.input(input - 1).order;
    return array.isBlank ? expand(elements.scalar(0), {array.var.size(0), elements.sizes(1, elements.rank())})
                         : array.var;
}

Var arrayToRead(Operator& n, size_t input) {
    if (n.input(input).isBlank) unsupported("it reads a tensor array that nothing has written to");
    n.order = n.input(input).order;
    return n[input];
}

/// Returns the index as a non-negative list of one element. A negative index counts from the end.
Var placeIn(Var array, Var index) {
    index = toList(toInteger(index));
    return select(index < 0, index + array.size(0), index);
}

Results create(Operator& n) {
    const Var zeros = expand(cast(n[0].integer(0), DataType::Float32), {toList(toInteger(n[0]))});
    const MnnTensor array{zeros, n.table().order(), {}, nullptr, false, true};
    return n.give({array, array});
}

/// Returns the array with `elements` written at `indices`. The array grows to hold each index.
Var written(Operator& n, Var indices, Var elements) {
    const Var array = arrayFor(n, 3, elements);
    const Var length = maximum(array.size(0), largest(indices, {0}) + 1);
    return scatter(fitAxis(array, 0, length), 0, {indices}, elements);
}

Results insert(Operator& n) {
    const Var element = unsqueeze(n[2], {0});
    const Var array = arrayFor(n, 3, element);
    const Var place = placeIn(array, n[1]);
    const Var all = concat({array, element});
    if (n.builder()[place.id()].elements == Shape{array.shape()[0]}) return all;
    const Var places = iota(all.size(0));
    return gather(all, 0, {select(places < place, places, select(equal(places, place), array.size(0), places - 1))});
}

Results erase(Operator& n) {
    const Var array = arrayToRead(n, 2);
    const Var places = iota(array.size(0) - 1);
    return gather(array, 0, {select(places < placeIn(array, n[1]), places, places + 1)});
}

/// The third input has the length of each part, or one length for all.
Results splitIntoArray(Operator& n) {
    const auto& p = n.parameter<wire::TensorArray>();
    const int64_t axis = n[1].axis(p.axis());
    const Sizes lengths = n.integers(2, {});
    if (lengths.empty() || lengths[0] < 1 || std::ranges::count(lengths, lengths[0]) != std::ssize(lengths))
        unsupported("the parts must have one length, not {}", toText(lengths));
    n.input(3);
    n.order = n.input(1).order;
    return moveAxis(p.keeps_dims() || lengths[0] > 1 ? splitAxis(n[1], axis, {-1, lengths[0]}) : n[1], axis, 0);
}

Results concatArray(Operator& n) {
    const auto& p = n.parameter<wire::TensorArray>();
    const Var array = arrayToRead(n, 1);
    const int64_t axis = array.axis(p.axis(), p.adds_axis() ? 0 : -1);
    const Var stacked = moveAxis(array, 0, axis);
    return p.adds_axis() ? stacked : mergeAxes(stacked, axis, axis + 2);
}

}  // namespace

const Lowerings kTensorArrayOps = {
    {Kind::TensorArray, create},
    {Kind::TensorArrayConcat, concatArray},
    {Kind::TensorArrayErase, erase},
    {Kind::TensorArrayGather, [](Operator& n) -> Results { return gather(arrayToRead(n, 2), 0, {toList(n[1])}); }},
    {Kind::TensorArrayInsert, insert},
    {Kind::TensorArrayRead, [](Operator& n) -> Results { return gather(arrayToRead(n, 2), 0, {toScalar(n[1])}); }},
    {Kind::TensorArrayScatter, [](Operator& n) -> Results { return written(n, toList(toInteger(n[1])), n[2]); }},
    {Kind::TensorArraySize, [](Operator& n) -> Results { return n[1].size(0); }},
    {Kind::TensorArraySplit, splitIntoArray},
    {Kind::TensorArrayWrite,
     [](Operator& n) -> Results { return written(n, toList(toInteger(n[1])), unsqueeze(n[2], {0})); }},
};

}  // namespace minnow::impl::mnn
