// The reference kernels of Conv and Pool, for any number of spatial axes. Both list the taps under each position of the
// window, and sum in double.

#include "core/ops/window.hpp"

#include <cmath>
#include <numeric>

#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::reference {
namespace {

/// The elements of x under one position of the window.
struct Patch {
    struct Tap {
        int64_t input;   ///< This is the tap's offset in x, at channel 0.
        int64_t kernel;  ///< This is the tap's row-major index in the kernel.
    };
    int64_t output;  ///< This is the position's offset in y, at channel 0.
    std::vector<Tap> taps;
    int64_t paddedCount = 1;  ///< It counts the taps inside x or its padding.
};

/// Calls visit(patch, x's channel stride, y's channel stride) for every batch and position.
template <class Visit>
void forEachPatch(const Window& window, const Sizes& kernel, const Tensor& x, const Tensor& y, Visit visit) {
    const std::vector<WindowAxis> axes = slide(window, kernel, toShape(x.sizes()));
    const Sizes xStrides = evaluate(layoutOf(x).selected(channelsLastOrder(window)).strides);
    const Sizes yStrides = evaluate(layoutOf(y).selected(channelsLastOrder(window)).strides);

    const auto extend = [&](const auto& self, const Patch& patch, size_t i) -> void {
        if (i == axes.size()) return visit(patch, xStrides.back(), yStrides.back());
        const WindowAxis& axis = axes[i];
        for (int64_t o = 0; o < axis.output.number(); ++o) {
            Patch wider{patch.output + o * yStrides[i + 1], {}, 0};
            for (int64_t k = 0; k < axis.kernel; ++k) {
                const int64_t at = o * axis.stride - axis.before.number() + k * axis.dilation;
                if (at < axis.input.number() + axis.after.number()) wider.paddedCount += patch.paddedCount;
                if (at < 0 || at >= axis.input.number()) continue;
                for (const Patch::Tap& tap : patch.taps)
                    wider.taps.push_back({tap.input + at * xStrides[i + 1], tap.kernel * axis.kernel + k});
            }
            self(self, wider, i + 1);
        }
    };
    for (int64_t n = 0; n < x.sizes()[0]; ++n) extend(extend, {n * yStrides[0], {{n * xStrides[0], 0}}}, 0);
}

}  // namespace

void kernel(const Conv& op, Inputs inputs, Tensor& y) {
    const std::vector<double> x = inputs[0]->reals();
    const std::vector<double> weights = inputs[1]->reals();
    const Sizes kernel = kernelOf(toShape(inputs[1]->sizes()));
    const int64_t area = countOf(kernel);
    const int64_t outputs = inputs[1]->sizes()[0];
    const int64_t depth = inputs[1]->sizes()[1];
    std::vector<double> column;  // This im2col column is [channel, kernel...], as the weights are.
    forEachPatch(op.window, kernel, *inputs[0], y, [&](const Patch& patch, int64_t xChannel, int64_t yChannel) {
        column.assign(op.groups * depth * area, 0);
        for (int64_t c = 0; c < op.groups * depth; ++c) {
            for (const Patch::Tap& tap : patch.taps) column[c * area + tap.kernel] = x[tap.input + c * xChannel];
        }
        for (int64_t o = 0; o < outputs; ++o) {
            const double* group = column.data() + o / (outputs / op.groups) * depth * area;
            y.setReal(patch.output + o * yChannel,
                      std::transform_reduce(group, group + depth * area, weights.data() + o * depth * area, 0.0));
        }
    });
}

void kernel(const Pool& op, Inputs inputs, Tensor& y) {
    const Tensor& x = *inputs[0];
    const bool isMax = op.kind == Pool::Kind::Max;
    forEachPatch(op.window, op.kernel, x, y, [&](const Patch& patch, int64_t xChannel, int64_t yChannel) {
        const int64_t count = op.kind == Pool::Kind::AveragePadded ? patch.paddedCount : std::ssize(patch.taps);
        for (int64_t c = 0; c < x.sizes()[channelAxis(op.window)]; ++c) {
            double result = isMax ? -INFINITY : 0;
            for (const Patch::Tap& tap : patch.taps)
                result = applyToReals(isMax ? Function::Max : Function::Add, result, x.real(tap.input + c * xChannel));
            y.setReal(patch.output + c * yChannel,
                      isMax || op.kind == Pool::Kind::Sum ? result : result / static_cast<double>(count));
        }
    });
}

}  // namespace minnow::impl::reference
