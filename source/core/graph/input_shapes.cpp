#include "core/graph/input_shapes.hpp"

#include <algorithm>

#include "core/tensor/size_names.hpp"

namespace minnow::impl {

size_t findPort(const std::vector<Port>& ports, const char* name, std::string_view kind) {
    if (ports.empty()) fail(Fault::InvalidArgument, "the model has no {}s", kind);
    const auto found = name ? std::ranges::find(ports, name, &Port::name) : ports.begin();
    if (found == ports.end()) {
        fail(Fault::InvalidArgument, "the model has no {} \"{}\"; it has {}", kind, name,
             joined(ports, ", ", [](const Port& port) { return '"' + port.name + '"'; }));
    }
    return found - ports.begin();
}

void checkInputShape(const Graph& graph, const Port& input, const Sizes& sizes) {
    const Shape& shape = graph.values[input.value].shape;
    const auto fits = [](const Dim& size, int64_t given) { return size.isNumber() ? size == given : given >= 0; };
    if (!std::ranges::equal(shape, sizes, fits)) {
        fail(Fault::InvalidArgument, "input \"{}\" must have the shape {}, not {}", input.name, toText(shape),
             toText(sizes));
    }
}

void bindInput(const Graph& graph, const Port& input, const Sizes& sizes, Bindings& bindings) {
    const Shape& shape = graph.values[input.value].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        const std::string* name = shape[axis].symbolName();
        if (!name) continue;
        const int64_t bound = bindings.try_emplace(*name, sizes[axis]).first->second;
        if (bound != sizes[axis]) {
            fail(Fault::InvalidArgument, "input \"{}\" has the shape {} for {}, but {} is {} elsewhere", input.name,
                 toText(sizes), asDeclared(toText(shape)), asDeclared(*name), bound);
        }
    }
}

Bindings bindInputShapes(const Graph& graph, const InputShapes& shapes) {
    Bindings bindings;
    for (const auto& [name, sizes] : shapes) {
        const Port& input = graph.inputs[findPort(graph.inputs, name.c_str(), "input")];
        checkInputShape(graph, input, sizes);
        bindInput(graph, input, sizes, bindings);
    }
    // A symbol that is not given takes the value of the first given one that has the same declared name.
    Bindings byName;
    for (const bool isGiven : {true, false}) {
        for (const Port& input : graph.inputs) {
            for (const Dim& size : graph.values[input.value].shape) {
                const std::string* symbol = size.symbolName();
                if (!symbol || bindings.contains(*symbol) != isGiven) continue;
                const std::string name = asDeclared(*symbol);
                if (isGiven) byName.try_emplace(name, bindings[*symbol]);
                if (byName.contains(name)) bindings.try_emplace(*symbol, byName[name]);
            }
        }
    }
    return bindings;
}

}  // namespace minnow::impl
