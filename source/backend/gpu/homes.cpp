#include "backend/gpu/homes.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/integers.hpp"
#include "core/session/memory_plan.hpp"

namespace minnow::impl::gpu {
namespace {

constexpr std::string_view kStart = "?start";

std::string symbolOf(StorageId storage) { return formatted("{}{}", kStart, storage); }

}  // namespace

// A row of the image is one step along some axis, so that neighbours in the tensor are neighbours in the image. The
// axis that makes it most nearly square serves the texture cache best, and leaves the most room to grow.
Homes::Homes(Device& device, const Limits& limits, const Schedule& schedule, bool useImages, const Bindings& hints)
    : device_(device),
      limits_(limits),
      schedule_(schedule),
      homes_(schedule.storages.size()),
      memories_(homes_.size()) {
    for (size_t id = 0; useImages && id < homes_.size(); ++id) {
        const Storage& storage = schedule.storages[id];
        if (storage.kind != Storage::Kind::Scratch) continue;
        std::vector<Dim> steps = storage.layout.strides;
        steps.push_back(storage.count);
        int64_t best = INT64_MAX;
        for (const Dim& step : steps) {
            const auto extent = step.isMultipleOf(kLanes) ? extentOf(storage, step / kLanes, hints) : std::nullopt;
            if (!extent || std::max(extent->width, extent->height) >= best) continue;
            best = std::max(extent->width, extent->height);
            homes_[id].imageWidth = step / kLanes;
        }
    }
}

Dim Homes::startOf(StorageId storage) { return Dim::symbol(symbolOf(storage)) * kLanes; }

bool Homes::isStart(const Dim& value) { return value.text().find(kStart) != std::string::npos; }

std::optional<Homes::Extent> Homes::extentOf(const Storage& storage, const Dim& width, const Bindings& bindings) const {
    const int64_t across = std::max<int64_t>(width.evaluate(bindings), 1);
    const int64_t down = std::max<int64_t>(divideUp(storage.count.evaluate(bindings), across * kLanes), 1);
    if (across > limits_.imageWidth || down > limits_.imageHeight) return std::nullopt;
    return Extent{across, down};
}

void Homes::place(Bindings& bindings) {
    placeImages(bindings);
    placeBuffers(bindings);
}

// Storages are numbered in the order in which they are first written.
void Homes::placeImages(const Bindings& bindings) {
    for (Image& image : images_) image.busyUntil = -1;
    for (size_t id = 0; id < homes_.size(); ++id) {
        if (!homes_[id].isImage()) continue;
        const Storage& storage = schedule_.storages[id];
        const std::optional<Extent> extent = extentOf(storage, homes_[id].imageWidth, bindings);
        if (!extent) {
            homes_[id].imageWidth = 0;
            continue;
        }
        auto image = std::ranges::find_if(images_, [&](const Image& pooled) {
            return pooled.busyUntil < storage.firstRegion && pooled.extent.width >= extent->width &&
                   pooled.extent.height >= extent->height;
        });
        if (image == images_.end()) {
            image = images_.insert(image, {device_.createImage(extent->width, extent->height), *extent, 0});
        }
        image->busyUntil = storage.lastRegion;
        memories_[id] = image->memory.get();
    }
    std::erase_if(images_, [](const Image& image) { return image.busyUntil < 0; });
}

void Homes::placeBuffers(Bindings& bindings) {
    std::vector<StorageId> ids;
    std::vector<Lifetime> lifetimes;
    for (StorageId id = 0; id < std::ssize(homes_); ++id) {
        const Storage& storage = schedule_.storages[id];
        if (storage.kind == Storage::Kind::Constant || homes_[id].isImage()) continue;
        const int64_t bytes = std::max(bytesFor(storage.type, storage.count.evaluate(bindings)), kVectorBytes);
        if (roundUp(bytes, MemoryPlan::kAlignment) > limits_.bufferBytes) {
            unsupported("a tensor of shape {} is larger than the {} bytes that a buffer of {} can hold",
                        toText(evaluate(storage.layout.shape, bindings)), limits_.bufferBytes, device_.info().name);
        }
        ids.push_back(id);
        lifetimes.push_back({bytes, storage.kind == Storage::Kind::Input ? -1 : storage.firstRegion,
                             storage.kind == Storage::Kind::Output ? INT32_MAX : storage.lastRegion});
    }

    const MemoryPlan plan = planMemory(lifetimes, limits_.bufferBytes);
    buffers_.resize(std::max(buffers_.size(), plan.blockBytes.size()));
    for (size_t i = 0; i < plan.blockBytes.size(); ++i) {
        if (plan.blockBytes[i] <= buffers_[i].bytes) continue;
        buffers_[i] = {};
        buffers_[i] = {device_.createBuffer(plan.blockBytes[i], {}), plan.blockBytes[i]};
    }
    for (size_t i = 0; i < ids.size(); ++i) {
        homes_[ids[i]].buffer = plan.places[i].block;
        memories_[ids[i]] = buffers_[plan.places[i].block].memory.get();
        bindings[symbolOf(ids[i])] = plan.places[i].offset / kVectorBytes;
    }
}

int64_t Homes::bytes() const {
    int64_t total = 0;
    for (const Buffer& buffer : buffers_) total += buffer.bytes;
    for (const Image& image : images_) total += image.extent.width * image.extent.height * kVectorBytes;
    return total;
}

}  // namespace minnow::impl::gpu
