#pragma once

#include "backend/gpu/family.hpp"

namespace minnow::impl::gpu {

/// One region on a device: its generated text, the variants that it could run as, and the one that it does.
struct Kernel {
    const Region* region;
    std::string name;
    Source source;
    std::vector<Generator::Resource> resources;
    std::vector<Dim> arguments;
    std::vector<Variant> variants;  ///< The most promising first.
    size_t chosen = 0;
    const Pipeline* pipeline = nullptr;

    const Pipeline& compile(Device& device, size_t variant) const {
        Source full = source;
        full.definitions += variants[variant].definitions;
        full.sharedVectors = variants[variant].sharedVectors;
        return device.compile(full, variants[variant].workgroup);
    }

    Launch launch(const Pipeline& compiled, size_t variant, const Homes& homes, const Bindings& bindings) const {
        Launch result{&compiled, variants[variant].groups.evaluate(bindings), {}, {}};
        for (const auto& [constant, storage] : resources)
            result.bindings.push_back(constant ? constant : homes.memoryOf(storage));
        for (const Dim& argument : arguments)
            result.arguments.push_back(static_cast<int32_t>(argument.evaluate(bindings)));
        return result;
    }
};

}  // namespace minnow::impl::gpu
