#include "backend/gpu/assembly.hpp"
#include "backend/gpu/ranking.hpp"

namespace minnow::impl::gpu {
namespace {

/// With a little over for padding.
int64_t constantBytes(const Schedule& schedule, bool narrows) {
    int64_t total = 0;
    for (const Storage& storage : schedule.storages) {
        if (!storage.constant || storage.firstRegion < 0) continue;
        const auto bytes = static_cast<int64_t>(storage.constant->storedBytes());
        total += (narrows && storage.layout.rank() > 1 && !storage.packing() ? bytes / 2 : bytes) * 33 / 32 + 64;
    }
    return total;
}

}  // namespace

Assembly::Assembly(Setup& setup, Stages stages, Weights& weights)
    : setup_(setup),
      stages_(std::move(stages)),
      weights_(weights),
      homes_(*setup.shared->device, setup.options, stages_.schedule, stages_.hints.sizes),
      demand_{constantBytes(stages_.schedule, setup.options.narrows), setup.options.limits.bufferBytes} {}

Kernel Assembly::generate(size_t stage) {
    const Region& region = stages_.schedule.regions[stage];
    const Limits& limits = setup_.options.limits;
    const Site site{stages_.schedule, setup_.options, homes_, weights_, demand_, [this] {
                        if (!faultWord_) faultWord_ = setup_.shared->device->createBuffer(kVectorBytes);
                        return faultWord_.get();
                    }};
    Generator generator(region, site);
    Design design = stages_.designers[stage](generator, stages_.hints);
    Kernel kernel{&region,
                  stage,
                  region.name(design.family),
                  generator.source(design.body),
                  generator.resources(),
                  generator.arguments(),
                  generator.fixedSizes(),
                  std::move(design.variants)};
    kernel.iterationsPerLoad = generator.iterationsPerLoad();
    kernel.hintedItems = kernel.items(stages_.hints.sizes);
    if (std::ranges::count(kernel.source.bindings, false, &Source::Binding::isImage) > limits.buffers)
        throw Declined(region, formatted("the kernel {} needs more bindings than the device has", kernel.name));
    rankVariants(kernel, stages_.hints);
    Sizes candidates = axesOf(kernel.variants.size());
    const auto isOther = [&](int64_t i) { return !kernel.variants[i].algorithm.starts_with(setup_.algorithm); };
    if (!std::ranges::all_of(candidates, isOther)) std::erase_if(candidates, isOther);
    kernel.chosen = candidates[setup_.candidate % candidates.size()];
    return kernel;
}

Bindings Assembly::prepare(Usage& usage) {
    Bindings sizes = stages_.hints.sizes;
    homes_.place(sizes);
    generatedFor_ = homes_.all();
    for (size_t i = 0; i < stages_.designers.size(); ++i) {
        if (product(stages_.schedule.regions[i].output.layout.shape) != 0) kernels_.push_back(generate(i));
    }
    weights_.flush(demand_);
    homes_.bindPinned(sizes);
    usage.packSeconds += demand_.seconds;
    usage +=
        setup_.shared->tuner->tune(kernels_, setup_.budget, {stages_.schedule, homes_, sizes, setup_.options.narrows});
    for (Kernel& kernel : kernels_) kernel.preferred = kernel.chosen;
    return sizes;
}

void Assembly::place(Bindings& sizes, MemoryClaim& claim) {
    homes_.place(sizes, &claim);
    // A storage has outgrown its image or moved to another buffer. The device compiles only the texts that differ.
    if (homes_.all() != generatedFor_) {
        generatedFor_.clear();
        for (Kernel& kernel : kernels_) {
            Kernel fresh = generate(kernel.stage);
            fresh.chosen = kernel.chosen;
            fresh.preferred = kernel.preferred;
            fresh.isGeneral = kernel.isGeneral;
            setup_.shared->tuner->settle(fresh);
            kernel = std::move(fresh);
        }
        generatedFor_ = homes_.all();
    }
    for (Kernel& kernel : kernels_) {
        const size_t variant = variantFor(kernel, sizes);
        if (variant == kernel.chosen) continue;
        kernel.chosen = variant;
        setup_.shared->tuner->settle(kernel);
        if (!kernel.fits(kernel.variants[kernel.chosen], sizes))
            throw Declined(*kernel.region, formatted("the kernel {} does not compile for this size", kernel.name));
    }
    homes_.bindPinned(sizes);
}

}  // namespace minnow::impl::gpu
