#include "backend/gpu/routes/dataflow.hpp"

#include <algorithm>

#include "backend/gpu/codegen/coordinates.hpp"

namespace minnow::impl::gpu {
namespace {

/// If `view` is a transpose of `written`, returns `to`, which has the shape of `view`, with that transpose undone.
std::optional<Layout> transposedBack(const Layout& written, const Layout& view, const Layout& to) {
    if (written.offset != view.offset || product(written.shape) != product(view.shape)) return std::nullopt;
    Layout result{written.shape, std::vector<Dim>(written.rank()), to.offset};
    Axes unused = axesOf(view.rank());
    for (size_t axis = 0; axis < written.rank(); ++axis) {
        if (written.shape[axis] == 1) continue;
        const auto same = std::ranges::find_if(unused, [&](int64_t other) {
            return view.shape[other] == written.shape[axis] && view.strides[other] == written.strides[axis];
        });
        if (same == unused.end()) return std::nullopt;
        result.strides[axis] = to.strides[*same];
        unused.erase(same);
    }
    return result;
}

/// Returns the layout in which `writer` could write straight into the output of `copy`, if there is one.
std::optional<Layout> placeFor(const Region& writer, const Region& copy) {
    const Layout& view = copy.inputs[0].layout;
    const Layout& written = writer.output.layout;
    if (!isA<Conv, MatMul, Attention>(writer.op) || !written.shape[writer.innermost].isMultipleOf(kLanes))
        return std::nullopt;
    const std::optional<Layout> to = copy.output.layout.reshaped(view.shape);
    std::optional<Layout> place = to ? transposedBack(written, view, *to) : std::nullopt;
    return place && isWholeVectors(rowsAndColumns(*place, writer.innermost), place->offset) ? place : std::nullopt;
}

}  // namespace

Dataflow::Dataflow(const Schedule& schedule)
    : schedule_(schedule), writers_(schedule.storages.size()), readers_(schedule.storages.size()) {
    for (const Region& region : schedule.regions) {
        writers_[region.output.storage].push_back(&region);
        for (const TensorView* read : region.reads()) readers_[read->storage].push_back(&region);
    }
}

const Region* Dataflow::writerFor(StorageId storage, const Members& readers) const {
    const bool isPrivate =
        schedule_.storages[storage].kind == Storage::Kind::Scratch && writers_[storage].size() == 1 &&
        std::ranges::all_of(readers_[storage], [&](const Region* reader) { return readers.contains(reader); });
    return isPrivate && isFree(*writers_[storage][0]) ? writers_[storage][0] : nullptr;
}

const Region* Dataflow::writerFor(const TensorView& tensor) const {
    const std::vector<const Region*>& readers = readers_[tensor.storage];
    return readers.size() == 1 ? writerFor(tensor.storage, {readers[0]}) : nullptr;
}

const Region* Dataflow::feederOf(const TensorView& tensor) const {
    const Region* writer = writerFor(tensor);
    return writer && isSameView(writer->output.layout, tensor.layout) ? writer : nullptr;
}

Input Dataflow::inlined(const TensorView& tensor, Members& members) const {
    const Region* feeder = feederOf(tensor);
    if (!feeder || !isA<Elementwise>(feeder->op)) return {tensor};
    members.insert(feeder);
    return {feeder->inputs[0], feeder->epilogue};
}

bool isSameView(const Layout& a, const Layout& b) {
    return a.shape == b.shape && a.offset == b.offset && std::ranges::all_of(axesOf(a.rank()), [&](int64_t axis) {
               return a.shape[axis] == 1 || a.strides[axis] == b.strides[axis];
           });
}

Schedule withoutRedundantCopies(Schedule schedule) {
    const Dataflow flow(schedule);
    std::vector<Region> kept = schedule.regions;
    std::vector<bool> isRedundant(kept.size());
    for (size_t i = 0; i < kept.size(); ++i) {
        const Region& copy = schedule.regions[i];
        if (!isA<Reshape, Elementwise>(copy.op) || !copy.epilogue.steps.empty()) continue;
        const Region* writer = flow.writerFor(copy.inputs[0]);
        const std::optional<Layout> place = writer ? placeFor(*writer, copy) : std::nullopt;
        if (!place) continue;
        Region& changed = kept[writer - schedule.regions.data()];
        changed.output = {copy.output.storage, *place};
        changed.nodes.insert(changed.nodes.end(), copy.nodes.begin(), copy.nodes.end());
        isRedundant[i] = true;
    }
    schedule.regions.clear();
    for (size_t i = 0; i < kept.size(); ++i) {
        if (!isRedundant[i]) schedule.regions.push_back(std::move(kept[i]));
    }
    return schedule;
}

}  // namespace minnow::impl::gpu
