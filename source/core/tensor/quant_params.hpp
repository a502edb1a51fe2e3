// The parameters of affine quantization, which the passes, the int8 kernels, the importers and the quantizer share.

#pragma once

namespace minnow::impl {

/// A quantized value q stands for (q - zeroPoint) * scale. T is a number, or whatever gives one later.
template <class T>
struct QuantParamsOf {
    T scale{};
    T zeroPoint{};

    bool operator==(const QuantParamsOf&) const = default;
};

using QuantParams = QuantParamsOf<float>;

}  // namespace minnow::impl
