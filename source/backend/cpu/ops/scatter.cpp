// Scatter on the CPU. It copies the input, and then applies the updates in the order of their indices, each by
// replacing an element or combining with it.

#include "backend/cpu/ops/dense_kernel.hpp"
#include "core/ops/shape_rules.hpp"

namespace minnow::impl::cpu {
namespace {

/// Computes y[i] = function(a[i], b[i]) for `count` elements. Identity gives b.
void combine(const KernelContext& context, Function function, const Matrix& a, const Matrix& b, const Matrix& y,
             int64_t count) {
    if (function == Function::Identity) return convert(context.microkernels, b, y, 1, count);
    if (y.type == DataType::Float32)
        return context.microkernels.map(function, {{a.floats(), b.floats()}, &y.at<float>(0, 0), 0, 1, count});
    for (int64_t i = 0; i < count; ++i)
        y.at<int64_t>(0, i) = reference::applyToIntegers(function, y.type, a.at<int64_t>(0, i), b.at<int64_t>(0, i));
}

/// `tensors` has the input, the updates, the indices and the result. createScatter() has broadcast the updates and the
/// indices.
void scatter(const KernelContext& context, std::span<const DenseTensor> tensors, int64_t* /*spare*/) {
    const auto& op = std::get<Scatter>(context.region.op);
    const std::span indices = tensors.subspan(2, tensors.size() - 3);
    const reference::Lines lines(tensors[0].sizes, op.axis, std::ssize(indices));
    const int64_t picks = countOf(indices[0].sizes);
    const Matrix& y = tensors.back().elements;
    convert(context.microkernels, tensors[0].elements, y, 1, countOf(tensors[0].sizes));
    for (int64_t pick = 0; pick < picks; ++pick) {
        int64_t position = 0;
        for (size_t k = 0; k < indices.size(); ++k) {
            const int64_t size = tensors[0].sizes[op.axis + k];
            position = position * size + positionOf(context.region, indices[k].elements.at<int64_t>(0, pick), size);
        }
        for (int64_t o = 0; o < lines.outer; ++o) {
            const Matrix target = y.advanced((o * lines.size + position) * lines.inner);
            combine(context, op.combine, target, tensors[1].elements.advanced((o * picks + pick) * lines.inner), target,
                    lines.inner);
        }
    }
}

std::unique_ptr<Kernel> createScatter(const KernelContext& context) {
    const Region& region = context.region;
    std::vector<TensorView> inputs(region.inputs.begin(), region.inputs.end());
    const std::span indices = std::span(inputs).subspan(2);
    Shape picked;
    for (const TensorView& index : indices) picked = broadcastShapes(picked, index.layout.shape);
    for (TensorView& index : indices) index.layout = index.layout.broadcast(picked);
    const Shape& x = inputs[0].layout.shape;
    const auto axis = x.begin() + std::get<Scatter>(region.op).axis;
    picked.insert(picked.begin(), x.begin(), axis);
    picked.insert(picked.end(), axis + std::ssize(indices), x.end());
    inputs[1].layout = inputs[1].layout.broadcast(picked);
    return createDenseKernel(context, "scatter", scatter, inputs);
}

}  // namespace

const Creator<Create> kScatter{Scatter::kName, std::nullopt, createScatter};

}  // namespace minnow::impl::cpu
