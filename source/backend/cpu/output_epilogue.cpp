#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {
namespace {

using Kind = Expression::Argument::Kind;

/// Returns whether the argument is the result of the first `steps` steps.
bool isResultOf(const Expression::Argument& argument, int steps) {
    return steps == 0 ? argument.kind == Kind::Anchor : argument.kind == Kind::Step && argument.index == steps - 1;
}

/// Returns whether any step from `end` on reads the result of the first `steps` steps.
bool isReadFrom(const Expression& epilogue, int steps, int end) {
    return std::any_of(epilogue.steps.begin() + end, epilogue.steps.end(), [&](const Expression::Step& later) {
        return std::ranges::any_of(later.arguments, [&](const auto& argument) { return isResultOf(argument, steps); });
    });
}

/// If `step` adds something to the result of the first `steps` steps, returns that addend. Otherwise returns null.
const Expression::Argument* addendOf(const Expression::Step& step, int steps) {
    for (int side = 0; step.function == Function::Add && side < 2; ++side) {
        if (isResultOf(step.arguments[side], steps)) return &step.arguments[1 - side];
    }
    return nullptr;
}

}  // namespace

Output::Output(const KernelContext& context, const TensorView& output, const Expression& epilogue,
               PostOpKind postOpKind)
    : context_(context),
      postOps_(postOpKind == PostOpKind::None ? PostOpPlan{}
                                              : matchPostOps(epilogue, context.region.innermost, postOpKind)),
      evaluator_(context.microkernels, epilogue, postOps_.steps) {
    attach(output);
    for (const TensorView& operand : epilogue.operands) attach(operand);
}

size_t Output::attach(const TensorView& tensor) {
    layouts_.push_back(tensor.layout);
    storages_.push_back(tensor.storage);
    return layouts_.size() - 1;
}

Output::PostOpPlan Output::matchPostOps(const Expression& epilogue, int64_t innermost, PostOpKind postOpKind) {
    PostOpPlan plan;
    // Returns the next unmatched step, after skipping `skipped`. Returns null if there is none, or if a still later
    // step reads the result so far.
    const auto next = [&](int skipped = 0) {
        const int end = plan.steps + skipped + 1;
        return end <= std::ssize(epilogue.steps) && !isReadFrom(epilogue, plan.steps, end) ? &epilogue.steps[end - 1]
                                                                                           : nullptr;
    };
    const auto isRows = [&](const Expression::Argument* argument) {
        return argument && argument->kind == Kind::Operand &&
               epilogue.operands[argument->index].layout.isContiguousAlong(innermost);
    };
    const auto isRow = [&](int operand) {
        const Layout& layout = epilogue.operands[operand].layout;
        const Layout rows = layout.selected(axesOf(layout.rank(), {innermost})).merged();
        return std::ranges::all_of(rows.strides, [](const Dim& stride) { return stride == 0; });
    };
    for (; next() && plan.residual < 0 && isRows(addendOf(*next(), plan.steps)); ++plan.steps) {
        const int index = addendOf(*next(), plan.steps)->index;
        const bool isBias = isRow(index) && plan.bias < 0;
        if (!isBias && postOpKind == PostOpKind::PerColumn) return plan;
        (isBias ? plan.bias : plan.residual) = index;
    }
    if (const auto* added =
            postOpKind == PostOpKind::Int8 && plan.residual < 0 && next(1) ? addendOf(*next(1), plan.steps) : nullptr) {
        const Expression::Step& step = epilogue.steps[plan.steps];
        const std::optional<QuantParams> quant = quantParamsOf(step, Function::Dequantize);
        if (quant && isRows(step.arguments.data()) && isResultOf(*added, plan.steps + 1) &&
            !isReadFrom(epilogue, plan.steps + 1, plan.steps + 2)) {
            plan.residual = step.arguments[0].index;
            plan.bounds.residualQuant = *quant;
            plan.steps += 2;
        }
    }
    const auto follows = [&] { return next() && isResultOf(next()->arguments[0], plan.steps); };
    if (postOpKind != PostOpKind::Int8 && follows() && next()->function == Function::LeakyRelu &&
        next()->type == DataType::Float32) {
        const Expression::Argument& slopes = next()->arguments[1];
        if (slopes.kind != Kind::Literal && !(isRows(&slopes) && isRow(slopes.index))) return plan;
        plan.slopes = slopes;
        ++plan.steps;
        return plan;
    }
    if (follows() && matchClamp(*next(), plan.bounds.low, plan.bounds.high)) ++plan.steps;
    if (const auto quant =
            postOpKind == PostOpKind::Int8 && follows() ? quantParamsOf(*next(), Function::Quantize) : std::nullopt) {
        plan.bounds.quant = *quant;
        ++plan.steps;
    }
    return plan;
}

void Output::placeLayouts(const Bindings& bindings) {
    offsets_.clear();
    for (const Layout& layout : layouts_) offsets_.push_back(layout.offset.evaluate(bindings));
    columnStrides_.assign(layouts_.size(), 0);
    columnStrides_[0] = 1;
    columns_ = 1;
}

void Output::resize(const Bindings& bindings, int64_t axis) {
    placeLayouts(bindings);
    rows_ = StridedLoop(layouts_, axesOf(layouts_[0].rank(), {axis}), bindings);
    if (axis < 0) return;
    columns_ = layouts_[0].shape[axis].evaluate(bindings);
    for (size_t i = layouts_[0].isContiguousAlong(axis) ? 1 : 0; i < layouts_.size(); ++i)
        columnStrides_[i] = layouts_[i].strides[axis].evaluate(bindings);
}

void Output::resizeFlat(const Bindings& bindings) {
    placeLayouts(bindings);
    const Sizes strides = evaluate(layouts_[0].strides, bindings);
    Axes order = axesOf(strides.size());
    std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return strides[axis]; });
    rows_ = StridedLoop(layouts_, order, bindings);
    hasNoGaps_ = rows_.count() > 0 && rows_.offset(0, rows_.count() - 1) == rows_.count() - 1;
    if (rows_.stride(0) != 1) return;
    columns_ = rows_.innerLength();
    for (size_t i = 0; i < layouts_.size(); ++i) columnStrides_[i] = rows_.stride(i);
    rows_ = rows_.outer();
}

Matrix Output::matrix(size_t tensor, Addresses addresses, const Block& block) const {
    const StorageId id = storages_[tensor];
    const Matrix whole{addresses.bytes[id], context_.schedule.storages[id].type, rows_.stride(tensor),
                       columnStrides_[tensor]};
    return whole.data ? whole.advanced(offset(tensor, block)) : whole;  // Quantized weights have no address.
}

int64_t Output::offset(size_t tensor, const Block& block) const {
    return offsets_[tensor] + rows_.offset(tensor, block.row) + block.column * columnStrides_[tensor];
}

PostOps Output::postOps(Addresses addresses, const Block& block) const {
    PostOps postOps = postOps_.bounds;
    if (postOps_.bias >= 0) postOps.bias = matrix(1 + postOps_.bias, addresses, block).floats().data;
    if (postOps_.slopes) {
        postOps.slopeStep = postOps_.slopes->kind == Kind::Operand ? 1 : 0;
        postOps.slopes = postOps.slopeStep == 0 ? &postOps_.slopes->real
                                                : matrix(1 + postOps_.slopes->index, addresses, block).floats().data;
    }
    if (postOps_.residual >= 0) {
        const Matrix residual = matrix(1 + postOps_.residual, addresses, block);
        if (residual.type == DataType::UInt8) {
            postOps.residualInt8 = &residual.at<uint8_t>(0, 0);
        } else {
            postOps.residual = residual.floats().data;
        }
        postOps.residualStride = residual.rowStride;
    }
    return postOps;
}

Matrix Output::results(Addresses addresses, const Block& block, float* scratch) const {
    return isInPlace() ? matrix(0, addresses, block)
                       : Matrix::over(scratch + evaluator_.scratch(), resultType(), block.columns);
}

void Output::finish(Addresses addresses, const Block& block, float* scratch) const {
    if (!evaluator_.isEmpty()) finish(addresses, block, results(addresses, block, scratch), scratch);
}

void Output::finish(Addresses addresses, const Block& block, const Matrix& anchor, float* scratch) const {
    const int64_t chunkSize = evaluator_.isEmpty() ? block.rows * block.columns : evaluator_.chunk();
    const int64_t width = std::min(block.columns, chunkSize);
    const int64_t height = chunkSize / width;
    for (int64_t r = 0; r < block.rows; r += height) {
        for (int64_t c = 0; c < block.columns; c += width) {
            const Block chunk{block.row + r, std::min(height, block.rows - r), block.column + c,
                              std::min(width, block.columns - c)};
            const auto operand = [&](int index) { return matrix(1 + index, addresses, chunk); };
            evaluator_.run(chunk.rows, chunk.columns, anchor.from(r, c), operand, matrix(0, addresses, chunk), scratch);
        }
    }
}

void Output::finishTransposed(Addresses addresses, const Block& block, const Matrix& anchor, float* scratch) const {
    if (evaluator_.isEmpty() && anchor.data == matrix(0, addresses, block).data) return;
    const int64_t chunkSize = evaluator_.isEmpty() ? block.rows * block.columns : evaluator_.chunk();
    const int64_t height = std::min(block.rows, chunkSize);
    const int64_t width = chunkSize / height;
    for (int64_t c = 0; c < block.columns; c += width) {
        for (int64_t r = 0; r < block.rows; r += height) {
            const Block chunk{block.row + r, std::min(height, block.rows - r), block.column + c,
                              std::min(width, block.columns - c)};
            const auto operand = [&](int index) { return matrix(1 + index, addresses, chunk).transposed(); };
            evaluator_.run(chunk.columns, chunk.rows, anchor.from(r, c).transposed(), operand, operand(-1), scratch);
        }
    }
}

RowBlocks::RowBlocks(int64_t rows, int64_t innerLength, int64_t maxRows)
    : innerLength_(innerLength),
      perInner_(divideUp(innerLength, std::max<int64_t>(maxRows, 1))),
      count_(rows / innerLength * perInner_) {}

int64_t RowBlocks::tallest() const { return divideUp(innerLength_, perInner_); }

Block RowBlocks::operator[](int64_t index) const {
    const int64_t first = partStart(innerLength_, perInner_, index % perInner_);
    const int64_t end = partStart(innerLength_, perInner_, index % perInner_ + 1);
    return {index / perInner_ * innerLength_ + first, end - first, 0, 0};
}

}  // namespace minnow::impl::cpu
