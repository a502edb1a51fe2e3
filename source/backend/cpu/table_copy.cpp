#include "backend/cpu/table_copy.hpp"

#include "backend/cpu/microkernels/copy.hpp"

namespace minnow::impl::cpu {

std::optional<int64_t> lastOffsetOf(const Layout& layout, const Bindings& bindings) {
    int64_t last = 0;
    int64_t span = 0;
    for (size_t axis = 0; axis < layout.rank(); ++axis) {
        const int64_t reach = (layout.shape[axis].evaluate(bindings) - 1) * layout.strides[axis].evaluate(bindings);
        last += std::max<int64_t>(reach, 0);
        span += std::abs(reach);
    }
    return span < INT32_MAX ? std::optional(last) : std::nullopt;
}

TableCopy::TableCopy(const KernelContext& context, const TensorView& x, const Layout& y, const Bindings& bindings)
    : microkernels_(context.microkernels),
      storage_(x.storage),
      type_(context.schedule.typeOf(x)),
      offset_(x.layout.offset.evaluate(bindings)),
      lastOffset_(*lastOffsetOf(x.layout, bindings)) {
    const Sizes yStrides = evaluate(y.strides, bindings);
    Axes order = axesOf(y.rank());
    std::ranges::sort(order, {}, [&](int64_t axis) { return yStrides[axis]; });
    // From the inside out, axes join the table until it is full. The axis that fills it is cut into equal pieces.
    int64_t passed = 1;
    for (const int64_t index : order) {
        const int64_t size = x.layout.shape[index].evaluate(bindings);
        const int64_t stride = x.layout.strides[index].evaluate(bindings);
        const int64_t pieces = divideUp(size, std::max<int64_t>(kChunk / passed, 1));
        const int64_t piece = divideUp(size, pieces);
        if (passed == run_ && stride == run_ && pieces == 1 && bytesFor(type_, run_ * size) >= kMinRunBytes) {
            run_ *= size;
        } else {
            const auto known = std::ssize(table_);
            for (int64_t i = known; i < piece * known; ++i)
                table_.push_back(static_cast<int32_t>(table_[i - known] + stride));
        }
        if (pieces > 1) outer_.push_back({divideUp(size, piece), piece * stride, piece * passed, size * passed});
        passed *= size;
    }
    for (const Axis& axis : outer_) chunks_ *= axis.size;
    std::ranges::stable_sort(outer_, {}, [](const Axis& axis) { return std::abs(axis.stride); });
}

void TableCopy::run(int64_t chunk, const Output& output, Addresses addresses, float* scratch) const {
    int64_t offset = 0;
    int64_t first = 0;
    int64_t count = std::ssize(table_) * run_;
    for (const Axis& axis : outer_) {
        const int64_t at = chunk % axis.size;
        chunk /= axis.size;
        offset += at * axis.stride;
        first += at * axis.step;
        count = std::min(count, axis.length - at * axis.step);
    }
    const Matrix x = Matrix::over(addresses.bytes[storage_], type_).advanced(offset_ + offset);
    output.write(addresses, first, first + count, type_, scratch, [&](const Matrix& to) {
        microkernels_.copies->byTable(
            {x.data, lastOffset_ - offset, table_.data(), to.data, count / run_, run_, bitsOf(type_) / 8});
    });
}

}  // namespace minnow::impl::cpu
