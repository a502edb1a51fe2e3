#include "backend/cpu/ops/picks.hpp"

#include "backend/cpu/microkernels/indexing.hpp"
#include "backend/cpu/ops/creators.hpp"

namespace minnow::impl::cpu {
namespace {

/// Returns a layout whose offsets are the values of a constant index, if there is one. They are never negative.
std::optional<Layout> asLinear(const KernelContext& context, const TensorView& index) {
    const Constant values = context.constantOf(index);
    if (!values || product(index.layout.shape) == 0) return std::nullopt;
    Layout stored = index.layout;
    const int64_t start = stored.offset.number();
    const auto isPosition = [&](int64_t at) { return values->integer(at) >= 0 && values->integer(at) <= INT32_MAX; };
    if (!isPosition(start)) return std::nullopt;
    Layout linear{{}, {}, values->integer(start)};
    for (size_t axis = 0; axis < stored.rank(); ++axis) {
        if (stored.strides[axis] == 0) stored.shape[axis] = 1;
        const int64_t next = start + (stored.shape[axis] == 1 ? 0 : stored.strides[axis].number());
        if (!isPosition(next)) return std::nullopt;
        linear.strides.emplace_back(values->integer(next) - values->integer(start));
    }
    linear.shape = stored.shape;
    const auto agrees = [&](int64_t at, int64_t value) { return isPosition(at) && values->integer(at) == value; };
    if (!std::ranges::equal(stored.offsets(), linear.offsets(), agrees)) return std::nullopt;
    linear.shape = index.layout.shape;
    return linear;
}

}  // namespace

Picks::Picks(const KernelContext& context, const TensorView& indexed, int64_t axis, std::span<const Input> indices,
             const Shape& picked, Output& space)
    : context_(context), space_(space) {
    Layout base = indexed.layout.withAxesReplaced(axis, std::ssize(indices), picked);
    const auto spread = [&, after = indexed.layout.rank() - axis - indices.size()](Layout layout) {
        for (size_t i = 0; i < after; ++i) layout = layout.withAxis(std::ssize(layout.shape));
        return layout.broadcast(picked);
    };
    for (const Input& given : indices) {
        Index index{indexed.layout.shape[axis], indexed.layout.strides[axis], asLinear(context, given)};
        ++axis;
        if (index.linear) {
            index.linear = spread(*index.linear);
            base.offset = base.offset + index.linear->offset * index.stride;
            for (size_t i = 0; i < picked.size(); ++i)
                base.strides[i] = base.strides[i] + index.linear->strides[i] * index.stride;
        } else {
            index.attached = space.attach({given.storage, spread(given.layout)});
        }
        indices_.push_back(std::move(index));
    }
    base_ = space.attach({indexed.storage, base});
}

void Picks::resize(const Bindings& bindings) {
    picksRows_ = true;
    picksColumns_ = true;
    reach_ = 0;
    for (Index& index : indices_) {
        index.sizeNow = index.size.evaluate(bindings);
        index.strideNow = index.stride.evaluate(bindings);
        if (const std::optional<Layout>& linear = index.linear) {
            index.highest = linear->offset.evaluate(bindings);
            for (size_t i = 0; i < linear->rank(); ++i)
                index.highest += (linear->shape[i].evaluate(bindings) - 1) *
                                 std::max<int64_t>(linear->strides[i].evaluate(bindings), 0);
            continue;
        }
        picksRows_ = picksRows_ && space_.columnStride(index.attached) == 0;
        picksColumns_ = picksColumns_ && space_.rows().stride(index.attached) == 0;
        reach_ += (index.sizeNow - 1) * index.strideNow;
    }
}

Matrix Picks::offsetsOf(const Block& chunk, Addresses addresses, float* scratch) const {
    const int64_t rows = picksColumns_ ? 1 : chunk.rows;
    const int64_t columns = picksRows_ ? 1 : chunk.columns;
    auto* const offsets = reinterpret_cast<int64_t*>(scratch);
    std::fill_n(offsets, rows * columns, 0);
    for (const Index& index : indices_) {
        const int64_t size = index.sizeNow;
        if (index.linear) {
            positionOf(context_.region, index.highest, size);  // This only checks.
            continue;
        }
        Matrix given = space_.matrix(index.attached, addresses, chunk);
        const bool isDense = (columns == 1 || given.columnStride == 1) && (rows == 1 || given.rowStride == columns);
        if (given.type != DataType::Int64 || !isDense) {
            const Matrix copy = Matrix::over(scratch + Evaluator::kSlot, DataType::Int64, columns);
            convert(context_.microkernels, given, copy, rows, columns);
            given = copy;
        }
        const std::span values(&given.at<int64_t>(0, 0), rows * columns);
        if (!context_.microkernels.indexing->addOffsets(values.data(), rows * columns, size, index.strideNow,
                                                        offsets)) {
            // This throws, unless the app has changed the indices meanwhile.
            for (const int64_t value : values) positionOf(context_.region, value, size);
            throw RegionFailed(context_.region, "an index is out of range");
        }
    }
    return Matrix::over(offsets, DataType::Int64, picksColumns_ ? 0 : columns, picksRows_ ? 0 : 1);
}

}  // namespace minnow::impl::cpu
