// One axis of a Resize on the CPU: its sizes and its tables, from which resize.cpp lists the taps of each output.

#pragma once

#include <bit>

#include "backend/cpu/ops/sampled_input.hpp"

namespace minnow::impl::cpu {

/// An axis that is not resampled has one tap for each output, at the output's own position.
class ResizedAxis {
public:
    ResizedAxis() = default;
    ResizedAxis(const KernelContext& context, int64_t axis, const Bindings& bindings)
        : size(context.region.output.layout.shape[axis].evaluate(bindings)),
          inputSize(context.region.inputs[0].layout.shape[axis].evaluate(bindings)),
          stride(context.region.inputs[0].layout.strides[axis].evaluate(bindings)) {
        const auto& op = std::get<Resize>(context.region.op);
        const size_t index = std::ranges::find(op.axes, axis) - op.axes.begin();
        if (index == op.axes.size()) return;
        starts_ = tableOf(context.region.inputs[op.startsInput(index)], bindings);
        if (op.isNearest) return;
        const Input& weights = context.region.inputs[op.weightsInput(index)];
        weights_ = tableOf(weights, bindings);
        taps = weights.layout.shape[1].evaluate(bindings);
        slots = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(taps)));
    }

    bool isResampled() const { return starts_.storage >= 0; }
    bool hasWeights() const { return weights_.storage >= 0; }

    /// Returns the input position of tap k of output i.
    int64_t positionOf(int64_t i, int64_t k, Addresses addresses) const {
        return isResampled() ? std::clamp<int64_t>(starts_.at<int32_t>(i, 0, addresses) + k, 0, inputSize - 1) : i;
    }
    float weightOf(int64_t i, int64_t k, Addresses addresses) const {
        return hasWeights() ? weights_.at<float>(i, k, addresses) : 1;
    }

    int64_t size = 1;
    int64_t inputSize = 1;
    int64_t stride = 0;  ///< This is the input's stride.
    int64_t taps = 1;
    int64_t slots = 1;  ///< Modulo this power of two, the positions that one output reads are distinct.

private:
    struct Table {
        StorageId storage = -1;
        int64_t offset = 0;
        int64_t rowStride = 0;
        int64_t columnStride = 0;

        template <class T>
        T at(int64_t row, int64_t column, Addresses addresses) const {
            return reinterpret_cast<const T*>(
                addresses.bytes[storage])[offset + row * rowStride + column * columnStride];
        }
    };

    static Table tableOf(const TensorView& view, const Bindings& bindings) {
        const Sizes strides = evaluate(view.layout.strides, bindings);
        return {view.storage, view.layout.offset.evaluate(bindings), strides.front(), strides.back()};
    }

    Table starts_;
    Table weights_;
};

}  // namespace minnow::impl::cpu
