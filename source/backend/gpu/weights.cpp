#include "backend/gpu/weights.hpp"

#include <algorithm>

#include "backend/gpu/homes.hpp"
#include "core/base/integers.hpp"
#include "core/base/text.hpp"

namespace minnow::impl::gpu {
namespace {

/// Kernels read whole vectors, so a buffer ends with one.
std::unique_ptr<Memory> upload(Device& device, const Tensor& tensor) {
    const int64_t bytes = roundUp(std::max<int64_t>(static_cast<int64_t>(tensor.bytes()), 1), kVectorBytes);
    return device.createBuffer(bytes, {tensor.data(), tensor.bytes()});
}

/// Goes through the rows once for each band of columns, so that a transpose uses all of each cache line.
Tensor repack(const Tensor& constant, const Layout& from) {
    const int64_t last = std::ssize(from.shape) - 1;
    const Sizes sources = from.selected(axesOf(last)).offsets();
    const int64_t length = from.shape[last].number();
    const int64_t width = roundUp(length, kLanes);
    const int64_t stride = from.strides[last].number();

    Tensor packed(DataType::Float32, {std::ssize(sources), width});
    constexpr int64_t kBand = 16;
    for (int64_t band = 0; band < length; band += kBand) {
        for (size_t row = 0; row < sources.size(); ++row) {
            for (int64_t i = band; i < std::min(band + kBand, length); ++i) {
                packed.data<float>()[row * width + i] = constant.data<float>()[sources[row] + i * stride];
            }
        }
    }
    return packed;
}

}  // namespace

const Memory& Weights::plain(const Constant& constant) {
    return *buffers_.get({constant, ""}, [&] { return upload(device_, *constant); });
}

const Memory& Weights::repacked(const Constant& constant, const Layout& from) {
    const std::string key = formatted("{} {} {}", toText(from.shape), toText(from.strides), from.offset.text());
    return *buffers_.get({constant, key}, [&] {
        const Tensor packed = repack(*constant, from);
        constant->releasePages();
        return upload(device_, packed);
    });
}

}  // namespace minnow::impl::gpu
