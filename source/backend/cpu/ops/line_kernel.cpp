#include "backend/cpu/ops/line_kernel.hpp"

namespace minnow::impl::cpu {
namespace {

/// Returns the view in which an Output's rows run along `axis` before any other, unless that is the innermost axis.
Layout withRowsAlong(int64_t axis, int64_t innermost, const Layout& layout) {
    Axes order = axesOf(layout.rank(), {axis, innermost});
    if (axis != innermost) order.push_back(axis);
    order.insert(order.begin() + innermost, innermost);
    return layout.selected(order);
}

Output outputWithRowsAlong(int64_t axis, const KernelContext& context) {
    const Region& region = context.region;
    Expression epilogue = region.epilogue;
    for (TensorView& operand : epilogue.operands)
        operand.layout = withRowsAlong(axis, region.innermost, operand.layout);
    return {context, {region.output.storage, withRowsAlong(axis, region.innermost, region.output.layout)}, epilogue};
}

}  // namespace

LineKernel::LineKernel(const KernelContext& context, std::string_view family, int64_t axis)
    : Kernel(context, context.region.name(family)),
      isDown_(axis == region_.innermost),
      axis_(axis),
      output_(outputWithRowsAlong(axis, context)),
      x_(output_.attach(
          {region_.inputs[0].storage, withRowsAlong(axis, region_.innermost, region_.inputs[0].layout)})) {}

Kernel::Work LineKernel::resize(const Bindings& bindings, int parts) {
    output_.resize(bindings);
    size_ = region_.inputs[0].layout.shape[axis_].evaluate(bindings);
    stride_ = region_.inputs[0].layout.strides[axis_].evaluate(bindings);
    outputSize_ = region_.output.layout.shape[axis_].evaluate(bindings);
    const StridedLoop& rows = output_.rows();
    if (isDown_) {
        rowBlocks_ = RowBlocks(rows.count(), rows.innerLength(), std::min(maxLines(), divideUp(rows.count(), parts)));
        lines_ = rowBlocks_.tallest();
        bundles_ = rowBlocks_.count();
    } else {
        const int64_t outer = rows.count() / outputSize_;
        const int64_t share = roundUp(divideUp(output_.columns(), divideUp(parts, outer)), 16);
        lines_ = std::min({maxLines(), share, output_.columns()});
        bundles_ = outer * divideUp(output_.columns(), lines_);
    }
    tasks_ = std::min<int64_t>(bundles_, 4 * parts);
    return {tasks_, ownScratch() + output_.scratch()};
}

void LineKernel::run(int64_t task, Addresses addresses, float* scratch) const {
    const int64_t across = divideUp(output_.columns(), lines_);
    for (int64_t i = partStart(bundles_, tasks_, task); i < partStart(bundles_, tasks_, task + 1); ++i) {
        const int64_t column = i % across * lines_;
        const Block block =
            isDown_ ? rowBlocks_[i]
                    : Block{i / across * outputSize_, 0, column, std::min(lines_, output_.columns() - column)};
        Matrix x = output_.matrix(x_, addresses, block);
        if (isDown_) x = x.transposed();
        x.rowStride = stride_;
        runBundle({block, x, isDown_ ? block.rows : block.columns}, addresses, scratch);
    }
}

Matrix LineKernel::outputOf(const Bundle& bundle, int64_t first, Addresses addresses) const {
    const Matrix y = output_.matrix(0, addresses, bundle.block);
    return (isDown_ ? y.transposed() : y).from(first, 0);
}

void LineKernel::convertLines(const Matrix& from, const Matrix& to, int64_t rows, int64_t lines) const {
    if (isDown_) return convert(microkernels_, from.transposed(), to.transposed(), lines, rows);
    convert(microkernels_, from, to, rows, lines);
}

void LineKernel::finish(const Bundle& bundle, int64_t first, int64_t rows, const Matrix& y, Addresses addresses,
                        float* scratch) const {
    const Block& whole = bundle.block;
    const Block block = isDown_ ? Block{whole.row, whole.rows, first, rows}
                                : Block{whole.row + first, rows, whole.column, whole.columns};
    output_.finish(addresses, block, isDown_ ? y.transposed() : y, scratch + ownScratch());
}

}  // namespace minnow::impl::cpu
