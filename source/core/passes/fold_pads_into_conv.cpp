#include "core/ops/window.hpp"
#include "core/passes/matcher.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {

void foldPadsIntoConv(Graph& graph) {
    using namespace pattern;
    const Pattern x = any();
    const Pattern amounts = constant();
    const Pattern fill = constant();
    const Pattern padded = op<Pad>({x, amounts, fill}).shared();
    const Pattern convolved = op<Conv>({padded});
    rewrite(graph, convolved, [&](Match& m) {
        Node node = m.node(convolved);
        Window& window = std::get<Conv>(node.op).window;
        const Node& pad = m.node(padded);
        if (window.padding != Window::Padding::Explicit || std::get<Pad>(pad.op).mode != Pad::Mode::Fill ||
            m.value(fill).constant->real(0) != 0)
            return;
        const Tensor& pads = *m.value(amounts).constant;
        const int64_t rank = pads.count() / 2;
        for (int64_t i = 0, spatial = 0; i < pads.count(); ++i) {
            const bool isSpatial = i % rank != 0 && i % rank != channelAxis(window);
            if (pads.integer(i) < 0 || pads.integer(i) > (isSpatial ? INT16_MAX : 0)) return;
            if (isSpatial) window.pads[spatial++] += pads.integer(i);
        }
        // The Conv's own name stays first, since errors show the first.
        node.names.insert(node.names.end(), pad.names.begin(), pad.names.end());
        m.replace(node.op, {m[x], node.inputs[1]}).names = node.names;
    });
}

}  // namespace minnow::impl
