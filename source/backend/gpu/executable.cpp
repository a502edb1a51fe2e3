#include "backend/gpu/executable.hpp"

#include <algorithm>

#include "backend/gpu/hazards.hpp"
#include "backend/gpu/routes/route_choice.hpp"

namespace minnow::impl::gpu {
namespace {

class GpuExecutable final : public Executable {
public:
    GpuExecutable(Setup& setup, Schedule schedule, Bindings hints)
        : setup_(setup),
          device_(*setup.shared->device),
          hintedSizes_(std::move(hints)),
          hints_{hintedSizes_, device_.info().computeUnits, setup.options.limits,

                 device_.info().kind == DeviceInfo::Kind::Software},
          segment_(withoutSpareCopies(std::move(schedule))),
          choices_(findChoices(segment_, hints_)) {
        const Cache& cache = *setup.shared->cache;
        const int64_t hits = cache.hits();
        const int64_t misses = cache.misses();
        usage_ = chooseRoutes(setup, segment_, hints_, choices_);
        retreating([] {});
        usage_.cacheHits = cache.hits() - hits;
        usage_.cacheMisses = cache.misses() - misses;
    }

    void resize(const Bindings& bindings) override {
        commands_.reset();
        Bindings sizes = bindings;
        retreating([&] { assembly_->place(sizes); });
        recording_ = {};
        recordTransfers(sizes);
        recordLaunches(sizes);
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
        const Region& region = assembly_->stages().schedule.regions.at(fault_ - 1);
        clearFault();
        throw RegionFailed(region, "an index is outside its axis");
    }

    std::vector<KernelSummary> kernels(const Bindings& bindings) const override {
        if (!assembly_) return {};
        std::vector<KernelSummary> list;
        const auto addTransfers = [&](Storage::Kind kind, const char* name) {
            list.insert(list.end(), std::ranges::count(segment_.storages, kind, &Storage::kind), {name, {}});
        };
        addTransfers(Storage::Kind::Input, "upload");
        const auto typeOf = [&](StorageId id) {
            const Storage& storage = assembly_->stages().schedule.storages[id];
            return storage.packing() ? storage.storedType() : assembly_->homes()[id].type;
        };
        for (const Kernel& kernel : assembly_->kernels()) {
            const Load load{static_cast<double>(assembly_->stages().flops[kernel.stage].evaluate(bindings)),
                            kernel.region->bytes(bindings, typeOf)};
            list.push_back({kernel.name, kernel.region->nodes, seconds_[kernel.stage], load,
                            std::string(kernel.variants[kernel.chosen].algorithm)});
        }
        addTransfers(Storage::Kind::Output, "download");
        return list;
    }

    Usage usage() const override { return Usage{assembly_ ? assembly_->homes().bytes() : 0} += usage_; }

private:
    void assemble() {
        Stages stages(segment_, hints_);
        for (const Choice& choice : choices_) choice.routes[choice.chosen].add(stages);
        seconds_.assign(stages.designers.size(), 0);
        assembly_.reset();
        auto assembly = std::make_unique<Assembly>(setup_, std::move(stages), setup_.shared->weights);
        assembly->prepare(usage_);
        assembly_ = std::move(assembly);
        clearFault();
    }

    /// Does the work on an assembly. What the device declines goes back to its plain route before it goes to the CPU.
    template <class Work>
    void retreating(Work work) {
        for (;;) {
            try {
                if (!assembly_) assemble();
                return work();
            } catch (const Declined& declined) {
                if (!retreat(choices_, declined.nodes)) throw;
                assembly_.reset();
            }
        }
    }

    void recordTransfers(const Bindings& sizes) {
        uploads_.clear();
        downloads_.clear();
        for (StorageId id = 0; id < std::ssize(segment_.storages); ++id) {
            const Storage& storage = segment_.storages[id];
            const bool isInput = storage.kind == Storage::Kind::Input;
            if (!isInput && storage.kind != Storage::Kind::Output) continue;
            Transfer transfer = assembly_->homes().placeOf(id);
            transfer.bytes = bytesFor(storage.type, product(storage.layout.shape).evaluate(sizes));
            if (transfer.bytes == 0) continue;
            (isInput ? recording_.uploads : recording_.downloads).push_back(transfer);
            (isInput ? uploads_ : downloads_).push_back(storage.value);
        }
        if (assembly_->faultWord()) recording_.downloads.push_back({assembly_->faultWord(), 0, sizeof fault_});
    }

    void recordLaunches(const Bindings& sizes) {
        launched_.clear();
        Hazards hazards;
        for (const Kernel& kernel : assembly_->kernels()) {
            const Placed& output = kernel.region->output;
            if (product(output.layout.shape).evaluate(sizes) == 0) continue;
            std::vector<Hazards::Touch> touches{{assembly_->homes().placeOf(output.storage), output.storage, true}};
            for (const Placed* read : kernel.region->reads())
                touches.push_back({assembly_->homes().placeOf(read->storage), read->storage, false});
            recording_.launches.push_back(assembly_->launchOf(kernel, sizes));
            recording_.launches.back().waits = !setup_.overlaps || hazards.mustWait(touches);
            launched_.push_back(kernel.stage);
        }
    }

    void clearFault() {
        fault_ = 0;
        if (assembly_->faultWord()) device_.write({assembly_->faultWord(), 0, sizeof fault_}, &fault_);
    }

    void time(std::span<std::byte* const> inputs) {
        device_.record({.uploads = recording_.uploads})->run(inputs, {});
        const std::vector<double> nanoseconds = device_.time(recording_.launches);
        for (size_t i = 0; i < launched_.size(); ++i) seconds_[launched_[i]] += nanoseconds[i] * 1e-9;
    }

    Setup& setup_;
    Device& device_;
    Bindings hintedSizes_;
    Hints hints_;
    Schedule segment_;
    std::vector<Choice> choices_;
    std::unique_ptr<Assembly> assembly_;
    uint32_t fault_ = 0;           ///< 1 + the stage that met one.
    std::vector<double> seconds_;  ///< By stage.
    Usage usage_;
    Recording recording_;
    std::vector<size_t> launched_;  ///< The stage of each launch.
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
