#include "core/passes/axis_labels.hpp"

#include <algorithm>

namespace minnow::impl {
namespace {

/// Returns whether `wide` is `narrow` broadcast against other dynamic sizes.
bool widens(const Dim& wide, const Dim& narrow) {
    return !wide.isNumber() && !narrow.isNumber() && broadcast(wide, narrow) == wide;
}

/// Neighbouring labels of one axis of a view that is to be built. They stay together in its source.
struct LabelRun {
    size_t axis = 0;
    int id = -1;         ///< This is the first label. An axis without labels has one run, without an id.
    int64_t place = -1;  ///< This is the last label's index in the source, or -1 if the source lacks it.
    Dim size = 1;
};

}  // namespace

Dim sizeOf(const Labels& labels) {
    Dim size = 1;
    for (const Label& label : labels) size = size * label.size;
    return size;
}

Labels flattened(const std::vector<Labels>& axes) {
    Labels all;
    for (const Labels& axis : axes) all.insert(all.end(), axis.begin(), axis.end());
    return all;
}

Labels AxisLabels::add(const Dim& size, bool isExact) {
    if (size == 1) return {};
    entries_.push_back({{size}, isExact});
    return {{static_cast<int>(entries_.size() - 1), size}};
}

Labels AxisLabels::refined(const Labels& labels) const {
    Labels all;
    for (const Label& label : labels) {
        const Labels& parts = entries_[label.id].parts;
        std::ranges::copy(parts.empty() ? Labels{label} : refined(parts), std::back_inserter(all));
    }
    return all;
}

bool AxisLabels::has(const Labeled& x, const Label& label) const {
    return std::ranges::count(refined(x.labels), label) > 0;
}

Dim AxisLabels::ownSizeOf(const Labels& labels) const {
    Dim size = 1;
    for (const Label& label : labels) size = size * entries_[label.id].sizes[0];
    return size;
}

Label AxisLabels::resized(const Label& label, const Dim& size) {
    if (Shape& sizes = entries_[label.id].sizes; std::ranges::count(sizes, size) == 0) sizes.push_back(size);
    return {label.id, size};
}

std::optional<std::vector<Labels>> AxisLabels::fitted(const Labels& labels, const Shape& shape) {
    Labels rest = refined(labels);
    std::vector<Labels> axes(shape.size());
    // A Reshape keeps the number of elements. So if sizes can only have grown, or only have shrunk, they are the same.
    bool hasGrown = false;
    bool hasShrunk = false;
    for (size_t axis = shape.size(); axis-- > 0;) {
        const Dim& size = shape[axis];
        for (Dim covered = 1; covered != size; covered = covered * axes[axis][0].size) {
            if (rest.empty() || size == 0) return std::nullopt;
            Label label = rest.back();
            rest.pop_back();
            const Dim inner = size / covered;
            const Dim outer = label.size / inner;
            if (inner != label.size && inner * covered == size && outer * inner == label.size) {
                const Entry entry = entries_[label.id];
                if (entry.sizes.size() > 1) return std::nullopt;
                const Labels parts = flattened({add(outer, entry.isExact), add(inner, entry.isExact)});
                entries_[label.id].parts = parts;
                rest.push_back(parts[0]);
                label = parts[1];
            } else if (covered == 1 && label.size != size && (widens(size, label.size) || widens(label.size, size))) {
                (widens(size, label.size) ? hasGrown : hasShrunk) = true;
                label = resized(label, size);
            }
            axes[axis].insert(axes[axis].begin(), label);
        }
    }
    return rest.empty() && !(hasGrown && hasShrunk) ? std::optional(axes) : std::nullopt;
}

std::optional<Labeled> AxisLabels::operand(const std::vector<Labels>& axes, ValueId value) {
    Labeled x{value, {}};
    for (size_t axis = axes.size() - shapeOf(value).size(); const Dim& size : shapeOf(value)) {
        Labels labels = refined(axes[axis++]);
        if (size == 1) continue;
        if (size != sizeOf(labels) && labels.size() != 1) return std::nullopt;
        if (size != sizeOf(labels)) labels = {resized(labels[0], size)};
        x.labels.insert(x.labels.end(), labels.begin(), labels.end());
    }
    return x;
}

std::optional<Labeled> AxisLabels::reshaped(const Labeled& x, ValueId other) {
    if (const auto axes = axesOf({other, x.labels})) return Labeled{other, flattened(*axes)};
    return product(shapeOf(other)) == sizeOf(x.labels) ? std::optional(Labeled{other, x.labels}) : std::nullopt;
}

// A Concat of one value tiles it, and a Gather of 0, 0, 1, 1, ... is `repeat_interleave`.
std::optional<Labeled> AxisLabels::beforeRepeat(const Labeled& x, const Node& node) {
    Shape shape = shapeOf(node.inputs[0]);
    int64_t axis = 0;
    int64_t copies = std::ssize(node.inputs);
    if (const auto* gather = std::get_if<Gather>(&node.op)) {
        const Constant& indices = match_->graph().values[node.inputs[1]].constant;
        const Dim& size = shape[gather->axis];
        if (node.inputs.size() != 2 || !indices || indices->sizes().size() != 1 || !size.isNumber())
            return std::nullopt;
        axis = gather->axis + 1;
        copies = (indices->count() / size).number();
        if (copies == 0 || size * copies != indices->count()) return std::nullopt;
        for (int64_t i = 0; i < indices->count(); ++i) {
            if (indices->integer(i) != i / copies) return std::nullopt;
        }
    } else {
        axis = std::get<Concat>(node.op).axis;
        if (std::ranges::count(node.inputs, node.inputs[0]) != copies) return std::nullopt;
    }
    shape.insert(shape.begin() + axis, copies);
    std::optional<std::vector<Labels>> axes = fitted(x.labels, shape);
    if (!axes) return std::nullopt;
    (*axes)[axis].clear();
    return Labeled{node.inputs[0], flattened(*axes)};
}

std::optional<Labeled> AxisLabels::before(const Labeled& x) {
    const Node* node = match_->producer(x.value);
    if (!node) return std::nullopt;
    const ValueId input = node->inputs[0];
    if (isA<Reshape>(node->op) || computes(*node, Function::Identity)) return reshaped(x, input);
    if (isA<Gather, Concat>(node->op)) return beforeRepeat(x, *node);
    const auto axes = isA<Transpose, Expand>(node->op) ? axesOf(x) : std::nullopt;
    if (!axes) return std::nullopt;
    if (const auto* transpose = std::get_if<Transpose>(&node->op)) {
        std::vector<Labels> given(axes->size());
        for (size_t axis = 0; axis < given.size(); ++axis) given[transpose->permutation[axis]] = (*axes)[axis];
        return Labeled{input, flattened(given)};
    }
    const auto isKnown = [](const Dim& from, const Dim& to) { return from == 1 || from == to; };
    if (!std::equal(shapeOf(input).rbegin(), shapeOf(input).rend(), shapeOf(x.value).rbegin(), isKnown))
        return std::nullopt;
    return operand(*axes, input);
}

std::optional<Labeled> AxisLabels::after(const Labeled& x, const Node& view) {
    if (isA<Reshape>(view.op)) return reshaped(x, view.outputs[0]);
    const auto axes = isA<Transpose>(view.op) ? axesOf(x) : std::nullopt;
    if (!axes) return std::nullopt;
    std::vector<Labels> moved;
    for (const int64_t axis : std::get<Transpose>(view.op).permutation) moved.push_back((*axes)[axis]);
    return Labeled{view.outputs[0], flattened(moved)};
}

// This is a Reshape into runs, a Transpose, Expands and a Reshape into the axes. Most of them are not needed.
composite::Var AxisLabels::arrange(SizeLists& sizes, composite::Var x, const Labels& labels,
                                   const std::vector<Labels>& axes, bool broadcasts) const {
    const Labels source = refined(labels);
    std::vector<LabelRun> runs;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
        const Labels wanted = refined(axes[axis]);
        if (wanted.empty() || (broadcasts && std::ranges::find_first_of(wanted, source) == wanted.end())) {
            runs.push_back({axis});
            continue;
        }
        for (const Label& label : wanted) {
            const auto found = std::ranges::find(source, label);
            const int64_t place = found == source.end() ? -1 : found - source.begin();
            const auto isPlain = [&](int id) { return entries_[id].sizes.size() == 1; };
            const bool continues = label != wanted[0] && place > 0 && runs.back().place == place - 1 &&
                                   isPlain(label.id) && isPlain(runs.back().id);
            if (!continues) runs.push_back({axis, broadcasts && wanted.size() == 1 ? -1 : label.id});
            runs.back().place = place;
            if (place >= 0) runs.back().size = runs.back().size * found->size;
        }
    }

    // The runs that x lacks have size 1, and keep their places.
    Axes slots = impl::axesOf(runs.size());
    std::erase_if(slots, [&](int64_t run) { return runs[run].place < 0; });
    Axes inSource = slots;
    std::ranges::sort(inSource, {}, [&](int64_t run) { return runs[run].place; });
    Axes permutation = impl::axesOf(runs.size());
    for (size_t i = 0; i < slots.size(); ++i) permutation[inSource[i]] = slots[i];
    Shape shape(runs.size());
    for (size_t run = 0; run < runs.size(); ++run) shape[permutation[run]] = runs[run].size;
    x = transpose(sizes.reshape(x, shape), permutation);

    Shape repeats(runs.size(), 1);
    for (size_t run = 0; run < runs.size(); ++run) {
        if (runs[run].id < 0) continue;
        const Entry& entry = entries_[runs[run].id];
        if (runs[run].place < 0 && (entry.isExact || entry.sizes.size() == 1)) repeats[run] = entry.sizes[0];
        // A size that came from broadcasting is made again from its operands, which were the last to be labeled.
        for (size_t i = entry.sizes.size(); !entry.isExact && entry.sizes.size() > 1 && i-- > 0;) {
            Shape wanted(runs.size(), 1);
            wanted[run] = entry.sizes[i];
            if ((i == 0 || widens(entry.sizes[0], wanted[run])) && broadcastShapes(x.shape(), wanted) != x.shape())
                x = expand(x, {sizes.list(x.builder(), wanted)});
        }
    }
    if (product(repeats) != 1) x = expand(x, {sizes.list(x.builder(), repeats)});
    Shape merged(axes.size(), 1);
    for (size_t run = 0; run < runs.size(); ++run) merged[runs[run].axis] = merged[runs[run].axis] * x.shape()[run];
    return sizes.reshape(x, merged);
}

}  // namespace minnow::impl
