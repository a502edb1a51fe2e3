#include "backend/cpu/fold_edge_pads.hpp"

#include <utility>

#include "backend/cpu/ops/feature_map.hpp"
#include "core/schedule/layout_choice.hpp"

namespace minnow::impl::cpu {
namespace {

/// Returns the Pad whose whole result is the Conv's input and has no other reader, or null.
Region* padBefore(Schedule& schedule, const Region& conv, const Sizes& reads) {
    const TensorView& x = conv.inputs[0];
    const Storage& storage = schedule.storages[x.storage];
    Region& pad = schedule.regions[storage.firstRegion];
    const auto isWhole = [&](const TensorView& view) {
        return view.storage == x.storage && view.layout.shape == storage.layout.shape &&
               view.layout.strides == storage.layout.strides;
    };
    const bool fits = isA<Pad>(pad.op) && storage.kind == Storage::Kind::Scratch && storage.type == DataType::Float32 &&
                      isWhole(x) && isWhole(pad.output) && reads[x.storage] == 1 && pad.epilogue.steps.empty();
    return fits ? &pad : nullptr;
}

/// Returns the Pad's amounts in the form of Window::pads, or nothing if the window cannot take them.
std::optional<Sizes> windowPadsOf(const Region& pad, const Window& window) {
    const Pad::Mode mode = std::get<Pad>(pad.op).mode;
    if ((mode != Pad::Mode::Reflect && mode != Pad::Mode::Edge) || !isStatic(pad.pads) || window.strides.size() > 2 ||
        window.padding != Window::Padding::Explicit || window.roundUp || window.pads != Sizes(window.pads.size()))
        return std::nullopt;
    const int64_t rank = std::ssize(pad.pads) / 2;
    Sizes pads;
    for (int64_t i = 0; i < 2 * rank; ++i) {
        const bool isSpatial = i % rank != 0 && i % rank != channelAxis(window);
        const int64_t amount = pad.pads[i].number();
        if (amount < 0 || amount > (isSpatial ? INT16_MAX : 0)) return std::nullopt;
        if (isSpatial) pads.push_back(amount);
    }
    return pads;
}

/// Folds the Pad before a region into it, if it can, and returns the mode. A Pad that has nothing left to do gets an
/// output without a storage.
Pad::Mode foldPadInto(Schedule& schedule, Region& region, const Sizes& reads) {
    auto* conv = std::get_if<Conv>(&region.op);
    Region* pad = conv && !isChannelwise(region) ? padBefore(schedule, region, reads) : nullptr;
    const std::optional<Sizes> pads = pad ? windowPadsOf(*pad, conv->window) : std::nullopt;
    if (!pads) return Pad::Mode::Fill;
    const Pad::Mode mode = std::get<Pad>(pad->op).mode;
    conv->window.pads = *pads;
    region.nodes.insert(region.nodes.end(), pad->nodes.begin(), pad->nodes.end());
    const Input x = pad->inputs[0];
    const int64_t channels = channelAxis(conv->window);
    if (x.layout.isContiguousAlong(channels)) {
        region.inputs[0] = x;
        pad->output = {};
    } else {
        // The Pad has also changed the layout, so a plain copy stays.
        Storage& storage = schedule.storages[region.inputs[0].storage];
        region.inputs[0].layout = storage.layout = layoutAround(x.layout.shape, channels, 1);
        storage.count = product(x.layout.shape);
        *pad = {Elementwise{}, DataType::Float32, {x}, region.inputs[0], channels};
    }
    return mode;
}

}  // namespace

std::vector<Pad::Mode> foldEdgePads(Schedule& schedule) {
    Sizes reads(schedule.storages.size());
    for (const Region& region : schedule.regions) {
        for (const TensorView* read : region.reads()) ++reads[read->storage];
    }
    std::vector<Pad::Mode> modes;
    for (Region& region : schedule.regions) modes.push_back(foldPadInto(schedule, region, reads));

    // Appending the regions again renews the storages' lifetimes.
    for (Storage& storage : schedule.storages) storage.firstRegion = storage.lastRegion = -1;
    std::vector<Region> regions = std::exchange(schedule.regions, {});
    std::vector<Pad::Mode> kept;
    for (size_t i = 0; i < regions.size(); ++i) {
        if (regions[i].output.storage < 0) continue;
        kept.push_back(modes[i]);
        schedule.append(std::move(regions[i]));
    }
    return kept;
}

}  // namespace minnow::impl::cpu
