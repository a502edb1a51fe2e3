#include "converter/inputs.hpp"

#include <algorithm>

#include "core/graph/input_shapes.hpp"

namespace minnow::impl::converter {

Dim unnamedSize(const std::string& input, size_t axis) {
    std::string name = formatted("{}.{}", input, axis);
    std::ranges::replace_if(name, [](char letter) { return letter == '?' || letter == '#'; }, '_');
    return Dim::symbol(name);
}

Shape resizableShape(const std::string& input, const Sizes& sizes, const Options& options) {
    if (const auto given = options.shapes.find(input); given != options.shapes.end()) {
        if (sizes.empty() || given->second.size() == sizes.size()) return toShape(given->second);
    }
    Shape shape;
    for (const int64_t size : sizes) shape.push_back(size < 0 ? unnamedSize(input, shape.size()) : size);
    return shape;
}

Vars addInputs(GraphBuilder& builder, const std::vector<DeclaredInput>& inputs, const Options& options) {
    GraphBuilder declared(GraphBuilder::Weights::KeepQuantized, options.limits);
    for (const auto& [name, type] : inputs) declared.input(name, type);
    const Bindings fixed = bindInputShapes(declared.finish(), {options.shapes.begin(), options.shapes.end()});
    Vars values;
    for (auto [name, type] : inputs) {
        for (Dim& size : type.shape) {
            if (size.symbolName() && fixed.contains(*size.symbolName())) size = size.evaluate(fixed);
        }
        values.emplace_back(builder, builder.input(name, type));
    }
    return values;
}

}  // namespace minnow::impl::converter
