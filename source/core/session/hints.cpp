#include "core/session/hints.hpp"
#include <algorithm>

namespace minnow::impl {

namespace {

/// Whether the guess alone makes some tensor large, as it does to one with many unknown sizes.
bool inflates(const Graph& graph, const Bindings& guessed, const Bindings& least) {
    constexpr double kLarge = 1 << 22;
    const auto countAt = [](const Shape& shape, const Bindings& sizes) {
        double count = 1;
        for (const int64_t size : evaluate(shape, sizes)) count *= static_cast<double>(std::max<int64_t>(size, 1));
        return count;
    };
    const auto isInflated = [&](const Value& value) {
        return countAt(value.shape, guessed) > std::max(kLarge, Dim::kHint * countAt(value.shape, least));
    };
    return std::ranges::any_of(graph.values, isInflated) || std::ranges::any_of(graph.nodes, [&](const Node& node) {
               return std::ranges::any_of(subgraphsOf(node.op),
                                          [&](const auto& body) { return inflates(*body, guessed, least); });
           });
}

}  // namespace

Bindings hintsFor(const Graph& graph, const InputShapes& shapes) {
    Bindings hints = bindInputShapes(graph, shapes);
    for (const Port& input : graph.inputs) {
        const Shape& shape = graph.values[input.value].shape;
        if (const std::string* name = shape.empty() ? nullptr : shape[0].symbolName()) hints.try_emplace(*name, 1);
    }
    Bindings least = hints;
    least[Dim::kUnbound] = 1;
    int64_t& guess = hints[Dim::kUnbound] = Dim::kHint;
    while (guess > 1 && inflates(graph, hints, least)) guess /= 2;
    return hints;
}

}  // namespace minnow::impl
