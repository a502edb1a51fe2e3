#include "backend/gpu/executable.hpp"
#include <algorithm>
#include <utility>
#include "backend/gpu/kernels/creators.hpp"

namespace minnow::impl::gpu {

namespace {

Stages stagesOf(const Shared& shared, Schedule schedule, const Bindings& hints) {
    const std::vector<Region> regions = std::exchange(schedule.regions, {});
    for (Storage& storage : schedule.storages) storage.firstRegion = storage.lastRegion = -1;
    Stages stages{std::move(schedule), {}, {hints, shared.device->info().computeUnits}};
    for (const Region& region : regions) findCreator<Create>(kCreators, region.op, region.type)->create(stages, region);
    return stages;
}

/// With a little over for padding.
int64_t constantBytes(const Schedule& schedule, bool narrows) {
    int64_t total = 0;
    for (const Storage& storage : schedule.storages) {
        const int64_t bytes = storage.constant ? static_cast<int64_t>(storage.constant->bytes()) : 0;
        total += (narrows && storage.layout.rank() > 1 ? bytes / 2 : bytes) * 33 / 32 + (storage.constant ? 64 : 0);
    }
    return total;
}

class GpuExecutable final : public Executable {
public:
    GpuExecutable(Setup& setup, Schedule schedule, Bindings hints)
        : setup_(setup),
          shared_(*setup.shared),
          device_(*shared_.device),
          hints_(std::move(hints)),
          stages_(stagesOf(shared_, std::move(schedule), hints_)),
          schedule_(stages_.schedule),
          homes_(device_, setup.options, schedule_, hints_),
          demand_{constantBytes(schedule_, setup.options.narrows), setup.options.limits.bufferBytes} {
        const int64_t hits = shared_.cache->hits();
        const int64_t misses = shared_.cache->misses();
        Bindings sizes = hints_;
        homes_.place(sizes);
        generatedFor_ = homes_.all();
        for (size_t i = 0; i < schedule_.regions.size(); ++i) {
            if (product(schedule_.regions[i].output.layout.shape) != 0) kernels_.push_back(generate(i));
        }
        homes_.bindPinned(sizes);
        usage_ = shared_.tuner.tune(kernels_, setup.budget, schedule_, homes_, sizes);
        usage_.cacheHits = shared_.cache->hits() - hits;
        usage_.cacheMisses = shared_.cache->misses() - misses;
        usage_.packSeconds = demand_.seconds;
        seconds_.resize(kernels_.size());
        clearFault();
    }

    void resize(const Bindings& bindings) override {
        commands_.reset();
        Bindings sizes = bindings;
        homes_.place(sizes);
        if (homes_.all() != generatedFor_) regenerate();
        homes_.bindPinned(sizes);

        recording_ = {};
        uploads_.clear();
        downloads_.clear();
        for (StorageId id = 0; id < std::ssize(schedule_.storages); ++id) {
            const Storage& storage = schedule_.storages[id];
            const bool isInput = storage.kind == Storage::Kind::Input;
            if (!isInput && storage.kind != Storage::Kind::Output) continue;
            Transfer transfer = homes_.placeOf(id);
            transfer.bytes = bytesFor(storage.type, product(storage.layout.shape).evaluate(sizes));
            if (transfer.bytes == 0) continue;
            (isInput ? recording_.uploads : recording_.downloads).push_back(transfer);
            (isInput ? uploads_ : downloads_).push_back(storage.value);
        }
        if (faultWord_) recording_.downloads.push_back({faultWord_.get(), 0, sizeof fault_});
        launched_.clear();
        for (const Kernel& kernel : kernels_) {
            if (product(kernel.region->output.layout.shape).evaluate(sizes) == 0) continue;
            recording_.launches.push_back(kernel.launch(*kernel.pipeline, kernel.chosen, homes_, sizes));
            launched_.push_back(&kernel - kernels_.data());
        }
        addresses_.assign(recording_.uploads.size() + recording_.downloads.size(),
                          reinterpret_cast<std::byte*>(&fault_));
        commands_ = device_.record(recording_);
    }

    void run(std::span<Tensor> tensors, bool isTimed) override {
        const auto addressOf = [&](ValueId value) { return tensors[value].data(); };
        const auto middle = std::ranges::transform(uploads_, addresses_.begin(), addressOf).out;
        std::ranges::transform(downloads_, middle, addressOf);
        if (isTimed) time({addresses_.begin(), middle});
        commands_->run({addresses_.begin(), middle}, {middle, addresses_.end()});
        if (fault_ == 0) return;
        const Region& region = schedule_.regions.at(fault_ - 1);
        clearFault();
        throw RegionFailed(region, "an index is outside its axis");
    }

    std::vector<KernelSummary> kernels(const Bindings& bindings) const override {
        std::vector<KernelSummary> list;
        const auto addTransfers = [&](Storage::Kind kind, const char* name) {
            list.insert(list.end(), std::ranges::count(schedule_.storages, kind, &Storage::kind), {name, {}});
        };
        addTransfers(Storage::Kind::Input, "upload");
        const auto typeOf = [&](StorageId id) { return homes_[id].type; };
        for (size_t i = 0; i < kernels_.size(); ++i) {
            const Region& region = *kernels_[i].region;
            list.push_back({kernels_[i].name, region.nodes, seconds_[i], region.load(bindings, typeOf)});
        }
        addTransfers(Storage::Kind::Output, "download");
        return list;
    }

    Usage usage() const override { return Usage{homes_.bytes()} += usage_; }

private:
    Kernel generate(size_t stage) {
        const Region& region = schedule_.regions[stage];
        const Limits& limits = setup_.options.limits;
        const Site site{schedule_, setup_.options, homes_, shared_.weights, demand_, [this] {
                            if (!faultWord_) faultWord_ = device_.createBuffer(kVectorBytes);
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
                      std::move(design.variants)};
        kernel.hintedItems = kernel.items(hints_);
        if (std::ranges::count(kernel.source.bindings, false, &Source::Binding::isImage) > limits.buffers) {
            throw Declined(region, formatted("the kernel {} needs more bindings than the device has", kernel.name));
        }
        rankVariants(kernel, limits);
        kernel.chosen = setup_.candidate % kernel.variants.size();
        return kernel;
    }

    /// A storage has outgrown its image or moved to another buffer. The device compiles only the texts that differ.
    void regenerate() {
        generatedFor_.clear();
        for (Kernel& kernel : kernels_) {
            Kernel fresh = generate(kernel.stage);
            fresh.chosen = kernel.chosen;
            shared_.tuner.settle(fresh);
            kernel = std::move(fresh);
        }
        generatedFor_ = homes_.all();
    }

    void clearFault() {
        fault_ = 0;
        if (faultWord_) device_.write({faultWord_.get(), 0, sizeof fault_}, &fault_);
    }

    void time(std::span<std::byte* const> inputs) {
        device_.record({.uploads = recording_.uploads})->run(inputs, {});
        const std::vector<double> nanoseconds = device_.time(recording_.launches);
        for (size_t i = 0; i < launched_.size(); ++i) seconds_[launched_[i]] += nanoseconds[i] * 1e-9;
    }

    const Setup& setup_;
    Shared& shared_;
    Device& device_;
    Bindings hints_;
    Stages stages_;
    const Schedule& schedule_;
    Homes homes_;
    Weights::Demand demand_;
    std::unique_ptr<Memory> faultWord_;
    uint32_t fault_ = 0;  ///< 1 + the region that met one.
    std::vector<Home> generatedFor_;
    std::vector<Kernel> kernels_;
    std::vector<double> seconds_;
    Usage usage_;
    Recording recording_;
    std::vector<size_t> launched_;  ///< The kernel of each launch.
    std::vector<ValueId> uploads_;
    std::vector<ValueId> downloads_;
    std::vector<std::byte*> addresses_;
    std::unique_ptr<Commands> commands_;
};

}  // namespace

std::unique_ptr<Executable> compileSegment(Setup& setup, Schedule schedule, const Bindings& hints) {
    return std::make_unique<GpuExecutable>(setup, std::move(schedule), hints);
}

}  // namespace minnow::impl::gpu
