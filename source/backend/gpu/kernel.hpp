#pragma once

#include <algorithm>

#include "backend/gpu/codegen/kernel_spec.hpp"

namespace minnow::impl::gpu {

/// One region on a device: its generated text, the variants that it could run as, and the one that it does.
struct Kernel {
    const Region* region;
    size_t stage;
    std::string name;
    Source source;
    std::vector<Generator::Resource> resources;
    std::vector<Dim> arguments;
    Sizes fixedSizes;
    std::vector<Variant> variants;  ///< The most promising first.
    size_t plain = 0;
    size_t chosen = 0;
    size_t preferred = 0;  ///< The choice at the hinted sizes, which holds wherever it fits().
    bool isTuned = false;
    bool isGeneral = false;  ///< Its fixed sizes are arguments too, so that other layers can run the same program.
    const Pipeline* pipeline = nullptr;
    double hintedItems = 1;  ///< The elements that it touches at the sizes that the costs are for.
    int64_t iterationsPerLoad = 1;

    bool fits(const Variant& variant, const Bindings& bindings) const {
        return variant.iterations.evaluate(bindings) <= kMostIterations / iterationsPerLoad;
    }

    double items(const Bindings& bindings) const {
        int64_t most = std::max<int64_t>(product(region->output.layout.shape).evaluate(bindings), 1);
        if (!region->inputs.empty()) most = std::max(most, product(region->inputs[0].layout.shape).evaluate(bindings));
        return static_cast<double>(most);
    }

    const Pipeline& compile(Device& device, size_t variant) const {
        Source full = source;
        std::string sizes;
        for (size_t i = 0; i < fixedSizes.size(); ++i) {
            sizes += isGeneral ? formatted("#define size{} a{}\n", i, full.arguments++)
                               : formatted("#define size{} ({})\n", i, fixedSizes[i]);
        }
        full.definitions.insert(0, sizes);
        full.definitions += variants[variant].definitions;
        full.sharedVectors = variants[variant].sharedVectors;
        full.arithmetic = variants[variant].arithmetic;
        full.body += variants[variant].body;
        return device.compile(full, variants[variant].workgroup);
    }

    Launch launch(const Pipeline& compiled, size_t variant, const Allocations& allocations,
                  const Bindings& bindings) const {
        Launch result{&compiled,
                      variants[variant].groups.evaluate(bindings),
                      {},
                      {},
                      variants[variant].cost * items(bindings) / hintedItems};
        for (const auto& [fixed, storage] : resources)
            result.bindings.push_back(fixed ? fixed : allocations.memoryOf(storage));
        for (const Dim& argument : arguments)
            result.arguments.push_back(static_cast<int32_t>(argument.evaluate(bindings)));
        if (isGeneral) result.arguments.insert(result.arguments.end(), fixedSizes.begin(), fixedSizes.end());
        return result;
    }
};

}  // namespace minnow::impl::gpu
