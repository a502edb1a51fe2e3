#include "backend/cpu/expression_evaluator.hpp"

#include <algorithm>

#include "backend/cpu/microkernels/indexing.hpp"
#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::cpu {

namespace {

using Kind = Expression::Argument::Kind;

DataType registerType(const Expression::Step& step) {
    return step.function == Function::Quantize ? step.type : heldType(step.type);
}

/// Applies a function to three matrices of 64-bit integers.
void applyToIntegers(const Microkernels& microkernels, Function function, const Matrix* x, const Matrix& y,
                     int64_t rows, int64_t columns) {
    const auto view = [&](int k) { return IntegerView{&x[k].at<int64_t>(0, 0), x[k].rowStride, x[k].columnStride}; };
    const IntegerBlock block{{view(0), view(1), view(2)}, &y.at<int64_t>(0, 0), y.rowStride, rows, columns};
    if (y.type == DataType::Int64 && microkernels.indexing->mapIntegers(function, block)) return;
    for (int64_t r = 0; r < rows; ++r) {
        for (int64_t c = 0; c < columns; ++c) {
            y.at<int64_t>(r, c) = reference::applyToIntegers(function, y.type, x[0].at<int64_t>(r, c),
                                                             x[1].at<int64_t>(r, c), x[2].at<int64_t>(r, c));
        }
    }
}

}  // namespace

Evaluator::Evaluator(const Microkernels& microkernels, Expression expression, int done)
    : microkernels_(microkernels),
      expression_(std::move(expression)),
      done_(done),
      fused_(findInt8Fusions(expression_, done)) {
    const auto count = static_cast<int>(expression_.steps.size());
    std::vector<int> lastUses(count);
    for (int i = 0; i < count; ++i) {
        for (const Expression::Argument& argument : expression_.steps[i].arguments) {
            if (argument.kind == Kind::Step) lastUses[argument.index] = i;
        }
    }
    // Steps that are fused into one int8 kernel need all their arguments until the last of them.
    for (const Int8Fusion& fused : fused_)
        std::ranges::replace_if(
            lastUses, [&](int use) { return use >= fused.first && use < fused.end; }, fused.end - 1);
    std::vector<int> busyUntil;
    for (int i = 0; i < count; ++i) {
        auto free = std::ranges::find_if(busyUntil, [&](int last) { return last < i; });
        if (free == busyUntil.end()) free = busyUntil.emplace(free);
        *free = lastUses[i];
        registers_.push_back(kArguments + static_cast<int>(free - busyUntil.begin()));
    }
    registerCount_ = static_cast<int>(busyUntil.size());
}

Matrix Evaluator::valueOf(const Expression::Argument& argument, const Matrix& anchor, const Chunk& chunk) const {
    if (argument.kind == Kind::Anchor || (argument.kind == Kind::Step && argument.index < done_)) return anchor;
    if (argument.kind == Kind::Step)
        return chunk.slot(registers_[argument.index], registerType(expression_.steps[argument.index]));
    const DataType type = heldType(argument.type);
    return type == DataType::Float32 ? Matrix::over(&argument.real, type, 0, 0)
                                     : Matrix::over(&argument.integer, type, 0, 0);
}

Matrix Evaluator::as(DataType type, const Matrix& x, int slot, const Chunk& chunk) const {
    if (x.type == type && (x.columnStride == 0 || x.columnStride == 1)) return x;
    convert(microkernels_, x, chunk.slot(slot, type), chunk.rows, chunk.columns);
    return chunk.slot(slot, type);
}

Int8Rows Evaluator::rowsOf(DataType type, const Matrix& x, QuantParams quant, int slot, const Chunk& chunk) const {
    if (x.type == type && x.columnStride == 1) return {x.data, x.rowStride, quant};
    convert(microkernels_, x, chunk.slot(slot, type), chunk.rows, chunk.columns);
    return {chunk.slot(slot, type).data, chunk.columns, quant};
}

Matrix Evaluator::targetOf(int index, const Matrix& y, const Chunk& chunk) const {
    return index + 1 == std::ssize(expression_.steps)
               ? y
               : chunk.slot(registers_[index], registerType(expression_.steps[index]));
}

void Evaluator::apply(const Int8Fusion& fused, const Matrix& a, const Matrix& b, const Matrix& y,
                      const Chunk& chunk) const {
    const Matrix target = targetOf(fused.end - 1, y, chunk);
    const DataType type = expression_.steps[fused.end - 1].type;
    const Matrix result = target.type == type ? target : chunk.slot(2, type);
    Int8Block block = fused.block;
    block.y = {result.data, result.rowStride, block.y.quant};
    block.rows = chunk.rows;
    block.columns = chunk.columns;
    block.a = rowsOf(fused.a.type, a, block.a.quant, 0, chunk);
    if (fused.b) {
        block.b = rowsOf(fused.b->type, b, block.b.quant, 1, chunk);
        microkernels_.int8->addOrMul(block);
    } else {
        microkernels_.int8->lookUp(block, fused.table.data());
    }
    if (target.type != type) convert(microkernels_, result, target, chunk.rows, chunk.columns);
}

bool Evaluator::tryOnInt8(const Expression::Step& step, const Matrix* arguments, const Matrix& target,
                          const Chunk& chunk) const {
    const bool quantizes = step.function == Function::Quantize && step.type == DataType::UInt8;
    const bool dequantizes = step.function == Function::Dequantize && step.arguments[0].type == DataType::UInt8;
    const auto isOne = [](const Matrix& x) { return x.rowStride == 0 && x.columnStride == 0; };
    if (!(quantizes || dequantizes) || target.type != step.type || !isOne(arguments[1]) || !isOne(arguments[2]))
        return false;
    const QuantParams quant{arguments[1].at<float>(0, 0), arguments[2].at<float>(0, 0)};
    if (!isUsable(quant)) return false;
    const Int8Rows x = rowsOf(step.arguments[0].type, arguments[0], quant, 0, chunk);
    const Int8Block block{{target.data, target.rowStride, quant}, chunk.rows, chunk.columns, x};
    (quantizes ? microkernels_.int8->quantize : microkernels_.int8->dequantize)(block);
    return true;
}

void Evaluator::apply(int index, const Matrix* arguments, const Matrix& y, const Chunk& chunk) const {
    const Expression::Step& step = expression_.steps[index];
    const auto [rows, columns, scratch] = chunk;
    const Matrix target = targetOf(index, y, chunk);
    if (tryOnInt8(step, arguments, target, chunk)) return;
    Matrix result = arguments[0];
    if (step.function == Function::BitCast) {
        result = as(step.arguments[0].type, result, 0, chunk);
        result.type = step.type;
    } else if (step.function != Function::Cast) {
        const DataType type = step.workingType();
        Matrix x[kArguments];
        const auto arity = static_cast<int>(step.arguments.size());
        for (int k = 0; k < kArguments; ++k) x[k] = k < arity ? as(type, arguments[k], k, chunk) : x[0];
        // A comparison gives 0 or 1, which needs no conversion to bool.
        const bool isFinal =
            target.type == type && (step.type == type || infoOf(step.function).signature == Signature::Predicate);
        result = isFinal ? target : chunk.slot(0, type);
        if (type == DataType::Float32) {
            float* to = &result.at<float>(0, 0);
            microkernels_.map(step.function,
                              {{x[0].floats(), x[1].floats(), x[2].floats()}, to, result.rowStride, rows, columns});
        } else {
            applyToIntegers(microkernels_, step.function, x, result, rows, columns);
        }
        for (int64_t i = 0; step.function == Function::Quantize && i < rows * columns; ++i)
            result.at<float>(0, i) = static_cast<float>(reference::quantize(result.at<float>(0, i), 1, 0, step.type));
        if (isFinal) return;
    }
    // The result passes through the step's own type, so that it rounds or wraps as that type does.
    convert(microkernels_, target.type == step.type ? result : as(step.type, result, 1, chunk), target, rows, columns);
}

}  // namespace minnow::impl::cpu
