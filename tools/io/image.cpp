#include "io/image.hpp"

#include <algorithm>
#include <cmath>

#include "io/decoded_image.hpp"
#include "io/port_info.hpp"

namespace minnow::impl::io {
namespace {

/// A channel's elements are pixel * gain + offset, for pixels from 0 to 1.
struct Affine {
    double gain;
    double offset;
};

double valueFor(int channel, const std::vector<double>& values, double otherwise = 0) {
    return values.empty() ? otherwise : values[channel % values.size()];
}

/// Returns the transform that restores the file's own pixel values, as far as the integer type holds them.
Affine rawPixels(const DecodedImage& image, DataType type) {
    if (type == DataType::Bool) return {1, 0};
    const double range = std::exp2(bitsOf(type));
    const double white = std::min(std::max<double>(image.maxValue, UINT8_MAX), range - 1);
    return {white, isSigned(type) && white >= range / 2 ? -range / 2 : 0};
}

Affine normalizedPixels(const DecodedImage& image, const Normalization& normalization, int channel) {
    const auto& [mean, deviation] = normalization;
    const auto exceeds = [&](double bound) {
        const auto isAbove = [&](double value) { return value > bound; };
        return std::ranges::any_of(mean, isAbove) || std::ranges::any_of(deviation, isAbove);
    };
    const double white = image.maxValue > UINT8_MAX && exceeds(256) ? image.maxValue : exceeds(1) ? UINT8_MAX : 1;
    return {white / valueFor(channel, deviation, 1), -valueFor(channel, mean) / valueFor(channel, deviation, 1)};
}

Affine affineFor(const DecodedImage& image, DataType type, const std::optional<QuantParams>& params,
                 const Normalization& normalization, int channel) {
    const Affine real = normalizedPixels(image, normalization, channel);
    if (isFloat(type)) return real;
    if (!params) return rawPixels(image, type);
    // Without a mean or a deviation, a uint8 input takes the raw pixels, whatever its quantization parameters say.
    if (!normalization.isGiven() && type == DataType::UInt8) return rawPixels(image, type);
    // With so coarse a scale, pixels from 0 to 1 would quantize to two values, so they run from 0 to 255 instead.
    const double scale = valueFor(channel, params->scale);
    const double gain = !normalization.isGiven() && scale > 0.75 ? UINT8_MAX : real.gain;
    return {gain / scale, real.offset / scale + valueFor(channel, params->zeroPoint)};
}

Tensor toInput(const std::filesystem::path& path, const Graph& graph, const Port& input, const Sizes& given,
               const Normalization& normalization) {
    const DataType type = graph.values[input.value].type;
    auto [shape, axes] = imageLayoutOf(graph, input, given);
    const int channels = static_cast<int>(shape[axes[2]]);
    for (const size_t count : {normalization.mean.size(), normalization.deviation.size()}) {
        if (count > 1 && count != static_cast<size_t>(channels))
            fail(Fault::InvalidArgument, "the mean and std need 1 or {} values, not {}", channels, count);
    }
    const DecodedImage image = decodeImage(path);
    int64_t& height = shape[axes[0]];
    int64_t& width = shape[axes[1]];
    if (height < 0) height = isTransposed(image) ? image.width : image.height;
    if (width < 0) width = isTransposed(image) ? image.height : image.width;
    graph.limits.expectTensor(type, shape);
    const std::vector<float> pixels = resample(image, height, width, channels);

    const std::optional<QuantParams> params = quantParamsOf(graph, input);
    const bool areChannelsLast = axes[2] > axes[0];
    // The filter overshoots black and white, so its result is clamped. Only the floats of a TIFF may have any value.
    const float bound = image.type == DataType::Float32 ? INFINITY : 0;
    const DataType clampType = bitsOf(type) > 32 ? DataType::Int32 : type;
    Tensor tensor(type, shape);
    for (int c = 0; c < channels; ++c) {
        const auto [gain, offset] = affineFor(image, type, params, normalization, c);
        for (int64_t i = 0; i < height * width; ++i) {
            double value = std::clamp(pixels[i * channels + c], -bound, 1 + bound) * gain + offset;
            if (!isFloat(type)) value = std::clamp<double>(std::rint(value), lowestOf(clampType), highestOf(clampType));
            tensor.setReal(areChannelsLast ? i * channels + c : c * height * width + i, value);
        }
    }
    return tensor;
}

}  // namespace

Tensor readImage(const std::filesystem::path& path, const Graph& graph, const Port& input, const Sizes& shape,
                 const Normalization& normalization) {
    return about(formatted("cannot use \"{}\"", path.string()),
                 [&] { return toInput(path, graph, input, shape, normalization); });
}

bool takesNormalization(const Graph& graph, const Port& input) {
    return isFloat(graph.values[input.value].type) || quantParamsOf(graph, input);
}

}  // namespace minnow::impl::io
