#include "backend/gpu/weights.hpp"
#include <algorithm>
#include <bit>
#include <cmath>
#include "backend/gpu/homes.hpp"
#include "core/base/integers.hpp"
#include "core/base/stopwatch.hpp"

namespace minnow::impl::gpu {

namespace {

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

/// Rounds to the nearest. Scaling by 2^-112 gives a float32 the exponent of a float16, and its subnormals too.
Tensor narrowed(Tensor wide) {
    const std::span<const float> values(wide.data<float>(), wide.count());
    if (!std::ranges::all_of(values, [](float value) { return std::abs(value) <= 65504; })) return wide;
    Tensor narrow(DataType::Float16, wide.sizes());
    std::ranges::transform(values, narrow.data<uint16_t>(), [](float value) {
        const auto bits = std::bit_cast<uint32_t>(value * 0x1p-112F);
        return static_cast<uint16_t>((bits >> 16 & 0x8000) | ((bits + 0xfff + (bits >> 13 & 1)) >> 13 & 0x7fff));
    });
    return narrow;
}

}  // namespace

template <class Make>
Weights::Place Weights::place(const Constant& constant, const std::string& form, Demand& demand, Make make) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = places_.find({constant, form}); found != places_.end()) return found->second;
    const Stopwatch watch;
    const Tensor& tensor = make();
    const auto bytes = static_cast<int64_t>(tensor.bytes());
    const int64_t room = roundUp(std::max<int64_t>(bytes, 1), Tensor::kAlignment);
    if (used_ + room > capacity_) {
        constexpr int64_t kSmallest = 1 << 18;
        const int64_t capacity = std::max(room, std::min(std::max(demand.bytes, kSmallest), demand.bufferLimit));
        buffers_.push_back(device_.createBuffer(capacity));
        capacity_ = capacity;
        used_ = 0;
    }
    if (bytes > 0) device_.write({buffers_.back().get(), used_, bytes}, tensor.data());
    constant->releasePages();
    const Place made{buffers_.back().get(), used_ / bytesFor(tensor.type(), kLanes), tensor.type()};
    used_ += room;
    demand.bytes -= room;
    demand.seconds += watch.seconds();
    return places_[{constant, form}] = made;
}

Weights::Place Weights::plain(const Constant& constant, Demand& demand) {
    return place(constant, "", demand, [&]() -> const Tensor& { return *constant; });
}

Weights::Place Weights::repacked(const Constant& constant, const Layout& from, bool narrows, Demand& demand) {
    const std::string form =
        formatted("{} {} {} {}", toText(from.shape), toText(from.strides), from.offset.text(), narrows);
    return place(constant, form, demand,
                 [&] { return narrows ? narrowed(repack(*constant, from)) : repack(*constant, from); });
}

}  // namespace minnow::impl::gpu
