// Chooses values for a model's dynamic sizes when a session is created. Placement, kernel selection and autotuning work
// at these sizes, which are called hints.

#include <algorithm>
#include <cmath>

#include "core/schedule/placement.hpp"

namespace minnow::impl {
namespace {

/// Returns the element count at these sizes. It takes magnitudes, since a guess may make a size negative, as when a
/// crop is larger than the guess.
double countAt(const Shape& shape, const Bindings& sizes) {
    double count = 1;
    for (const int64_t size : evaluate(shape, sizes)) count *= std::max(std::abs(static_cast<double>(size)), 1.0);
    return count;
}

/// Returns the largest element count of any tensor, in branches and loops too. With `minimal`, it counts only tensors
/// that the guess alone makes large, such as one with many unknown sizes.
double largestCount(const Graph& graph, const Bindings& guessed, const Bindings* minimal = nullptr) {
    double largest = 0;
    for (const Value& value : graph.values) {
        const double count = countAt(value.shape, guessed);
        if (count > largest && (!minimal || count > Dim::kHint * countAt(value.shape, *minimal))) largest = count;
    }
    for (const Node& node : graph.nodes) {
        for (const auto& body : subgraphsOf(node.op))
            largest = std::max(largest, largestCount(*body, guessed, minimal));
    }
    return largest;
}

}  // namespace

Bindings hintsFor(const Graph& graph, const InputShapes& shapes) {
    Bindings hints = bindInputShapes(graph, shapes);
    for (const Port& input : graph.inputs) {
        const Shape& shape = graph.values[input.value].shape;
        if (const std::string* name = shape.empty() ? nullptr : shape[0].symbolName()) hints.try_emplace(*name, 1);
    }
    Bindings minimal = hints;
    minimal[Dim::kUnbound] = 1;
    int64_t& guess = hints[Dim::kUnbound] = Dim::kHint;
    constexpr double kLarge = 1 << 22;
    while (guess > 1 && largestCount(graph, hints, &minimal) > kLarge) guess /= 2;
    // The backends' estimates add and multiply such counts before any resize checks them.
    constexpr double kVast = 0x1p42;
    if (const double largest = largestCount(graph, hints); largest > kVast)
        graph.limits.expect(&ModelLimits::elements, static_cast<int64_t>(std::min(largest, 0x1p62)));
    return hints;
}

}  // namespace minnow::impl
