// Shape inference for the ops that take or return indices: Gather, Scatter, Range, Bucketize, ArgReduce, TopK, NonZero,
// RankRows and NonMaxSuppression. shape_rules.cpp dispatches to them.

#include <functional>
#include <utility>

#include "core/ops/rules.hpp"

namespace minnow::impl {
namespace {

Shape pickedShape(Shape shape, int64_t axis, Operands indices) {
    if (indices.empty()) invalid("it has no indices");
    if (axis < 0 || axis > std::ssize(shape) - std::ssize(indices)) {
        invalid("a tensor of rank {} has no {} axes from {} on", shape.size(), indices.size(), axis);
    }
    Shape picked;
    for (const Operand* index : indices) {
        if (isFloat(index->type)) invalid("the indices must be integers");
        picked = broadcastShapes(picked, index->shape);
    }
    shape.insert(shape.erase(shape.begin() + axis, shape.begin() + axis + std::ssize(indices)), picked.begin(),
                 picked.end());
    return shape;
}

const Dim& countFrom(const Operand& list) {
    if (listOf(list).size() != 1) invalid("the count must be one number");
    return listOf(list)[0];
}

}  // namespace

TensorType rule(const Gather& op, Operands inputs) {
    return {inputs[0]->type, pickedShape(inputs[0]->shape, op.axis, inputs.subspan(1))};
}

TensorType rule(const Scatter& op, Operands inputs) {
    if (inputs.size() < 2) invalid("it has no updates");
    expectOneType(inputs.first(2));
    const Shape picked = pickedShape(inputs[0]->shape, op.axis, inputs.subspan(2));
    if (!std::ranges::equal(picked, broadcastShapes(picked, inputs[1]->shape), std::not_fn(differ))) {
        invalid("the updates {} do not fit the {} that the indices pick", toText(inputs[1]->shape), toText(picked));
    }
    return {inputs[0]->type, inputs[0]->shape};
}

TensorType rule(const Range& /*op*/, Operands inputs) {
    expectCount(inputs, 1);
    return {DataType::Int64, {sizeFrom(countFrom(*inputs[0]))}};
}

TensorType rule(const Bucketize& /*op*/, Operands inputs) {
    expectCount(inputs, 2);
    expectOneType(inputs);
    if (inputs[1]->shape.size() != 1) invalid("the boundaries must be a list");
    return {DataType::Int32, inputs[0]->shape};
}

TensorType rule(const ArgReduce& op, Operands inputs) {
    expectCount(inputs, 1);
    Shape shape = inputs[0]->shape;
    expectAxes({op.axis}, shape);
    const Dim size = std::exchange(shape[op.axis], 1);
    if (size == 0 && product(shape) != 0) invalid("axis {} is empty", op.axis);
    return {DataType::Int64, shape};
}

TensorType rule(const TopK& op, Operands inputs) {
    expectCount(inputs, 2);
    Shape shape = inputs[0]->shape;
    expectAxes({op.axis}, shape);
    const Dim& count = countFrom(*inputs[1]);
    if ((count - shape[op.axis] - 1).isNonNegative()) {
        invalid("an axis of size {} has no {} best", shape[op.axis].text(), count.text());
    }
    shape[op.axis] = sizeFrom(count);
    return {DataType::Int64, shape};
}

TensorType rule(const NonZero& /*op*/, Operands inputs) {
    expectCount(inputs, 1);
    return {DataType::Int64, {std::ssize(inputs[0]->shape), unknownSize()}};
}

TensorType rule(const RankRows& /*op*/, Operands inputs) {
    expectCount(inputs, 1);
    if (inputs[0]->shape.size() != 2) invalid("it takes a matrix");
    return {DataType::Int64, {inputs[0]->shape[0]}};
}

TensorType rule(const NonMaxSuppression& /*op*/, Operands inputs) {
    expectCount(inputs, 5);
    const Shape& boxes = inputs[0]->shape;
    const Shape& scores = inputs[1]->shape;
    if (boxes.size() != 3 || scores.size() != 3 || differ(boxes[2], 4) || differ(boxes[0], scores[0]) ||
        differ(boxes[1], scores[2])) {
        invalid("it takes boxes [batch, count, 4] and scores [batch, classes, count]");
    }
    expectOne(*inputs[2], DataType::Int64, "number of boxes");
    for (const Operand* threshold : inputs.subspan(3)) expectOne(*threshold, inputs[1]->type, "threshold");
    return {DataType::Int64, {unknownSize(), 3}};
}

}  // namespace minnow::impl
