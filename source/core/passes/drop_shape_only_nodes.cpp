#include <algorithm>

#include "core/passes/raising.hpp"
#include "core/passes/size_lists.hpp"

namespace minnow::impl {

// A node that binds a size's symbol stays, since no value before it has that size.
void dropShapeOnlyNodes(Graph& graph) {
    using namespace pattern;
    constexpr size_t kMaxSearched = 64;
    std::vector<bool> isRead(graph.values.size());
    for (const Port& output : graph.outputs) isRead[output.value] = true;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
        if (isA<ShapeOf>(node->op) || std::ranges::none_of(node->outputs, [&](ValueId id) { return isRead[id]; }))
            continue;
        for (const ValueId input : node->inputs) isRead[input] = true;
    }

    SizeLists sizes;
    const Pattern x = any();
    rewrite(graph, op<ShapeOf>({x}), [&](Match& m) {
        const auto stays = [&](ValueId id) {
            return isRead[id] || !m.producer(id) || graph.values[id].isShapeArithmetic;
        };
        if (stays(m[x])) return;
        std::vector ancestors{m[x]};
        for (size_t i = 0; i < std::min(ancestors.size(), kMaxSearched); ++i) {
            if (!stays(ancestors[i]))
                std::ranges::copy(m.producer(ancestors[i])->inputs, std::back_inserter(ancestors));
        }
        std::erase_if(ancestors, std::not_fn(stays));
        sizes.moveTo(m, std::move(ancestors));
        const Shape shape = m.value(x).shape;
        m.tryReplace([&](GraphBuilder& builder) { return sizes.list(builder, shape); });
    });
}

}  // namespace minnow::impl
