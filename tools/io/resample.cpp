// Resizes and crops a decoded image to the size that a model takes, with antialiasing. Each row is accumulated into the
// result as it is decoded, so the whole image is never in memory as floats.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "io/decoded_image.hpp"

namespace minnow::impl::io {
namespace {

/// A Tap is the weight of one source position in one position of the result.
struct Tap {
    int64_t from;
    int64_t to;
    float weight;
};

double catmullRom(double distance) {
    const double x = std::abs(distance);
    return x < 1 ? 1 - x * x * (2.5 - 1.5 * x) : x < 2 ? 2 - x * (4 - x * (2.5 - 0.5 * x)) : 0;
}

/// Returns the taps that resize the central `kept` of an axis's `size` positions to `count`, sorted by source position.
/// The filter widens as the image shrinks, and repeats the edge of the kept part.
std::vector<Tap> tapsFor(int64_t size, int64_t kept, int64_t count, bool isFlipped) {
    const double step = static_cast<double>(kept) / static_cast<double>(count);
    const double reach = std::max(step, 1.0);
    std::vector<Tap> taps;
    for (int64_t to = 0; to < count; ++to) {
        const double middle = (static_cast<double>(to) + 0.5) * step - 0.5;
        const size_t first = taps.size();
        double total = 0;
        for (auto at = static_cast<int64_t>(std::ceil(middle - 2 * reach)); at <= middle + 2 * reach; ++at) {
            const double weight = catmullRom((static_cast<double>(at) - middle) / reach);
            const int64_t from = (size - kept) / 2 + std::clamp<int64_t>(at, 0, kept - 1);
            if (weight != 0) taps.push_back({isFlipped ? size - 1 - from : from, to, static_cast<float>(weight)});
            total += weight;
        }
        for (Tap& tap : std::span(taps).subspan(first)) tap.weight /= static_cast<float>(total);
    }
    std::ranges::stable_sort(taps, {}, &Tap::from);
    return taps;
}

/// Converts a decoded row to RGB or grey, composited over white.
template <class Sample>
void toPixels(const DecodedImage& image, const Sample* samples, int channels, float* pixels) {
    using enum DecodedImage::Colours;
    const DecodedImage::Colours colours = image.colours;
    const int count = colours == Rgb ? 3 : colours == Cmyk || colours == InvertedCmyk ? 4 : 1;
    const bool isInk = colours == InvertedGrey || colours == Cmyk;
    for (int64_t x = 0; x < image.width; ++x, samples += image.samples, pixels += channels) {
        const float opacity = image.alpha == DecodedImage::Alpha::None ? 1 : samples[count] / image.maxValue;
        const float scale = image.alpha == DecodedImage::Alpha::Premultiplied && opacity > 0 ? image.maxValue * opacity
                                                                                             : image.maxValue;
        const auto lightOf = [&](int c) { return isInk ? 1 - samples[c] / scale : samples[c] / scale; };
        const float share = count == 4 ? lightOf(3) * opacity : opacity;
        const auto overWhite = [&](int c) { return lightOf(count == 1 ? 0 : c) * share + (1 - opacity); };
        if (channels == 1 && count > 1) {
            pixels[0] = 0.299F * overWhite(0) + 0.587F * overWhite(1) + 0.114F * overWhite(2);
        } else {
            for (int c = 0; c < channels; ++c) pixels[c] = overWhite(c);
        }
    }
}

void readPixels(const DecodedImage& image, int64_t y, int channels, float* pixels) {
    const void* row = image.row(y);
    if (image.type == DataType::UInt8) return toPixels(image, static_cast<const uint8_t*>(row), channels, pixels);
    if (image.type == DataType::UInt16) return toPixels(image, static_cast<const uint16_t*>(row), channels, pixels);
    toPixels(image, static_cast<const float*>(row), channels, pixels);
}

}  // namespace

std::vector<float> resample(const DecodedImage& image, int64_t height, int64_t width, int channels) {
    std::vector<float> result(height * width * channels);
    if (result.empty()) return result;
    // From here on the axes are those of the stored image, and only these strides account for a transposition.
    int64_t rowStride = width * channels;
    int64_t columnStride = channels;
    if (isTransposed(image)) {
        std::swap(height, width);
        std::swap(rowStride, columnStride);
    }
    const double scale = std::max(1.0 * height / image.height, 1.0 * width / image.width);
    const auto tapsAlong = [&](int64_t size, int64_t count, std::array<int, 4> flipping) {
        const int64_t kept = std::clamp<int64_t>(std::llround(count / scale), 1, size);
        return tapsFor(size, kept, count, std::ranges::count(flipping, image.orientation) > 0);
    };
    const std::vector<Tap> down = tapsAlong(image.height, height, {3, 4, 6, 7});
    const std::vector<Tap> across = tapsAlong(image.width, width, {2, 3, 7, 8});

    std::vector<float> pixels(image.width * channels);
    std::vector<float> line(width * channels);
    auto next = down.begin();
    for (int64_t y = 0; y < image.height; ++y) {
        if (next == down.end() || next->from != y) {
            image.row(y);  // A cropped row is still decoded, which detects a truncated file.
            continue;
        }
        readPixels(image, y, channels, pixels.data());
        std::ranges::fill(line, 0);
        for (const auto& [from, to, weight] : across) {
            for (int c = 0; c < channels; ++c) line[to * channels + c] += weight * pixels[from * channels + c];
        }
        for (; next != down.end() && next->from == y; ++next) {
            for (int64_t x = 0; x < width; ++x) {
                float* to = &result[next->to * rowStride + x * columnStride];
                for (int c = 0; c < channels; ++c) to[c] += next->weight * line[x * channels + c];
            }
        }
    }
    return result;
}

}  // namespace minnow::impl::io
