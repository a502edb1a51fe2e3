#include "backend/gpu/executable.hpp"

#include <algorithm>

#include "backend/gpu/hazards.hpp"
#include "backend/gpu/routes/route_choice.hpp"
#include "backend/gpu/transfers.hpp"

namespace minnow::impl::gpu {
namespace {

class GpuExecutable final : public Executable {
public:
    GpuExecutable(Setup& setup, Schedule schedule, Bindings hints)
        : setup_(setup),
          device_(*setup.shared->device),
          hintedSizes_(std::move(hints)),
          hints_{hintedSizes_, setup.computeUnits, setup.options.limits, setup.isSoftware},
          segment_(withoutSpareCopies(std::move(schedule))),
          choices_(findChoices(segment_, hints_)),
          transfers_(setup.shared, segment_) {
        const Cache& cache = *setup.shared->cache;
        const int64_t hits = cache.hits();
        const int64_t misses = cache.misses();
        const int64_t lacks = cache.lacks();
        usage_ = chooseRoutes(setup, segment_, hints_, choices_);
        retreating([] {});
        usage_.cacheHits = cache.hits() - hits;
        usage_.cacheMisses = cache.misses() - misses;
        usage_.programsLacking = cache.lacks() - lacks;
    }

    void resize(const Bindings& bindings, MemoryBudget& budget) override {
        setup_.shared->expectUsable();
        commands_.reset();
        if (!claim_) claim_.emplace(budget);
        Bindings sizes = bindings;
        retreating([&] { assembly_->place(sizes, *claim_); });
        transfers_.place(assembly_->homes(), sizes);
        recordLaunches(sizes);
        record();
    }

    void trim() override {
        setup_.shared->expectUsable();
        commands_.reset();
        if (assembly_) assembly_->trim();
        claim_.reset();
    }

    void run(std::span<Tensor> tensors, const Supervision& supervision) override {
        setup_.shared->expectUsable();
        if (transfers_.follow(tensors, assembly_->homes()) || !commands_) record();
        if (assembly_->faultWord()) transfers_.downloads().push_back(reinterpret_cast<std::byte*>(&fault_));
        if (supervision.isTimed) time();
        if (supervision.onKernel) {
            runOneByOne(supervision);
        } else {
            commands_->run(transfers_.uploads(), transfers_.downloads());
        }
        transfers_.deliver(tensors);
        if (fault_ == 0) return;
        const Region& region = assembly_->stages().schedule.regions.at((fault_ & ~Generator::kGaveUp) - 1);
        const bool gaveUp = (fault_ & Generator::kGaveUp) != 0;
        clearFault();
        if (gaveUp) throw Declined("its data makes a loop too long for one invocation", region.nodes);
        throw RegionFailed(region, "an index is outside its axis");
    }

    std::vector<KernelSummary> kernels(const Bindings& bindings) const override {
        if (!assembly_) return {};
        std::vector<KernelSummary> list;
        const auto addTransfers = [&](Storage::Kind kind, const char* name) {
            list.insert(list.end(), transferCount(kind), {name, {}});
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

    size_t transferCount(Storage::Kind kind) const {
        return std::ranges::count_if(segment_.storages,
                                     [&](const Storage& one) { return one.kind == kind && !one.persists; });
    }

    void record() {
        commands_.reset();
        recording_.uploads.clear();
        recording_.downloads.clear();
        transfers_.addTo(recording_);
        if (assembly_->faultWord()) recording_.downloads.push_back({assembly_->faultWord(), 0, sizeof fault_});
        commands_ = device_.record(recording_);
    }

    void recordLaunches(const Bindings& sizes) {
        recording_.launches.clear();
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
            launched_.push_back(&kernel);
        }
    }

    void clearFault() {
        fault_ = 0;
        if (assembly_->faultWord()) device_.write({assembly_->faultWord(), 0, sizeof fault_}, &fault_);
    }

    void upload() { device_.record({.uploads = recording_.uploads})->run(transfers_.uploads(), {}); }

    void time() {
        upload();
        const std::vector<double> nanoseconds = device_.time(recording_.launches);
        for (size_t i = 0; i < launched_.size(); ++i) seconds_[launched_[i]->stage] += nanoseconds[i] * 1e-9;
    }

    void runOneByOne(const Supervision& supervision) {
        upload();
        for (size_t i = 0; i < launched_.size(); ++i) {
            const size_t index = transferCount(Storage::Kind::Input) + (launched_[i] - assembly_->kernels().data());
            supervision.onKernel(index, false);
            supervision.stopIfCancelled();
            device_.record({.launches = {recording_.launches[i]}})->run({}, {});
            supervision.onKernel(index, true);
        }
        device_.record({.downloads = recording_.downloads})->run({}, transfers_.downloads());
    }

    Setup& setup_;
    Device& device_;
    Bindings hintedSizes_;
    Hints hints_;
    Schedule segment_;
    std::vector<Choice> choices_;
    Transfers transfers_;
    std::optional<MemoryClaim> claim_;
    std::unique_ptr<Assembly> assembly_;
    uint32_t fault_ = 0;           ///< 1 + the stage that met one.
    std::vector<double> seconds_;  ///< By stage.
    Usage usage_;
    Recording recording_;
    std::vector<const Kernel*> launched_;  ///< By launch.
    std::unique_ptr<Commands> commands_;
};

}  // namespace

std::unique_ptr<Executable> compileSegment(Setup& setup, Schedule schedule, const Bindings& hints) {
    return std::make_unique<GpuExecutable>(setup, std::move(schedule), hints);
}

}  // namespace minnow::impl::gpu
