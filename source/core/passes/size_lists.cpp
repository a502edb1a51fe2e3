#include "core/passes/size_lists.hpp"

#include <algorithm>

namespace minnow::impl {

using composite::Var;

void SizeLists::moveTo(const pattern::Match& match, std::vector<ValueId> sources) {
    sources_ = std::move(sources);
    for (const Graph& graph = match.graph(); noted_ < match.root(); ++noted_) {
        const Node& node = graph.nodes[noted_];
        note(node.outputs[0], graph.resultOf(node));
    }
}

void SizeLists::note(ValueId id, const Value& value) {
    if (!value.isShapeArithmetic || !value.elements || value.type != DataType::Int64 || value.shape.size() != 1) return;
    lists_.try_emplace(toText(*value.elements), id);
    for (int64_t i = 0; const Dim& element : *value.elements) elements_.try_emplace(element.text(), id, i++);
}

std::optional<Var> SizeLists::find(GraphBuilder& builder, const Dim& size) {
    if (size.isNumber()) return Var(builder, builder.integers({size.number()}));
    if (const auto known = lists_.find(toText(Shape{size})); known != lists_.end()) return Var(builder, known->second);
    const auto noted = [&](Var x) {
        note(x.id(), builder[x.id()]);
        return x;
    };
    if (const auto known = elements_.find(size.text()); known != elements_.end())
        return noted(at(Var(builder, known->second.first), known->second.second));
    const composite::Vars sources = composite::varsOf(builder, sources_);
    for (const Var x : sources) {
        const Shape shape = x.shape();
        if (const auto same = std::ranges::find(shape, size); same != shape.end())
            return noted(at(noted(composite::add(ShapeOf{}, {x})), same - shape.begin()));
    }
    for (const Var x : sources) {
        for (const Dim& factor : x.shape()) {
            if (factor.isNumber() || size / factor * factor != size) continue;
            // Only the first factor is tried, which keeps the search linear.
            const std::optional<Var> rest = find(builder, size / factor);
            return rest ? std::optional(noted(*rest * list(builder, {factor}))) : std::nullopt;
        }
    }
    return std::nullopt;
}

Var SizeLists::list(GraphBuilder& builder, const Shape& sizes) {
    if (isStatic(sizes)) return {builder, builder.integers(evaluate(sizes))};
    if (const auto known = lists_.find(toText(sizes)); known != lists_.end()) return {builder, known->second};
    composite::Vars parts;
    for (const Dim& size : sizes) {
        const std::optional<Var> part = find(builder, size);
        if (!part) unsupported("no value has the size {}", size.text());
        parts.push_back(*part);
    }
    const Var all = concat(parts);
    note(all.id(), builder[all.id()]);
    return all;
}

Var SizeLists::reshape(Var x, Shape shape) {
    if (x.shape() == shape) return x;
    const auto isDynamic = [](const Dim& size) { return !size.isNumber(); };
    const auto isMissing = [&](const Dim& size) { return isDynamic(size) && !find(x.builder(), size); };
    if (std::ranges::count_if(shape, isDynamic) == 1 && product(shape) == product(x.shape())) {
        *std::ranges::find_if(shape, isDynamic) = -1;
    } else if (const auto missing = std::ranges::find_if(shape, isMissing); missing != shape.end()) {
        *missing = -1;
    }
    return composite::add(Reshape{}, {x, list(x.builder(), shape)});
}

}  // namespace minnow::impl
