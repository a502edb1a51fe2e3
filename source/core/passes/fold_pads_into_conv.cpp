#include <algorithm>

#include "core/ops/window.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {

void foldPadsIntoConv(Graph& graph) {
    const Uses uses(graph);
    for (Node& node : graph.nodes) {
        auto* conv = std::get_if<Conv>(&node.op);
        if (!conv || conv->window.padding != Window::Padding::Explicit || uses.producer(node.inputs[0]) == kNoNode)
            continue;
        const Node& before = graph.nodes[uses.producer(node.inputs[0])];
        const auto* pad = std::get_if<Pad>(&before.op);
        if (!pad || pad->mode != Pad::Mode::Fill) continue;
        const Constant& pads = graph.values[before.inputs[1]].constant;
        const Constant& fill = graph.values[before.inputs[2]].constant;
        if (!pads || !fill || fill->real(0) != 0) continue;

        // Those of the spatial axes, if there are no others.
        Sizes amounts;
        const int64_t rank = pads->count() / 2;
        bool fits = true;
        for (int64_t i = 0; i < pads->count(); ++i) {
            const bool isSpatial = i % rank != 0 && i % rank != channelAxis(conv->window);
            if (isSpatial) amounts.push_back(pads->integer(i));
            fits = fits && pads->integer(i) >= 0 && pads->integer(i) <= (isSpatial ? INT16_MAX : 0);
        }
        if (!fits) continue;
        std::ranges::transform(conv->window.pads, amounts, conv->window.pads.begin(), std::plus());
        node.inputs[0] = before.inputs[0];
        node.names.insert(node.names.end(), before.names.begin(), before.names.end());
    }
    removeDeadNodes(graph);
}

}  // namespace minnow::impl
