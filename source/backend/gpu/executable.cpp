// The GPU's Executable, which is one segment of a session. It chooses routes and compiles kernels when it is created,
// records the uploads, launches and downloads at each resize, and replays them at each run.

#include <algorithm>

#include "backend/gpu/barriers.hpp"
#include "backend/gpu/memory/transfers.hpp"
#include "backend/gpu/tuning/route_tuning.hpp"

namespace minnow::impl::gpu {
namespace {

class GpuExecutable final : public Executable {
public:
    GpuExecutable(Setup& setup, Schedule schedule, Bindings hints)
        : setup_(setup),
          device_(*setup.shared->device),
          hintedSizes_(std::move(hints)),
          hints_{hintedSizes_, setup.computeUnits, setup.options.limits, setup.isSoftware},
          segment_(fuseAcrossViews(std::move(schedule))),
          choices_(findChoices(segment_, hints_)),
          transfers_(setup.shared, segment_) {
        const Cache& cache = *setup.shared->cache;
        const int64_t hits = cache.hits();
        const int64_t misses = cache.misses();
        const int64_t missingPrograms = cache.missingPrograms();
        usage_ = chooseRoutes(setup, segment_, hints_, choices_);
        withRouteFallback([] {});
        usage_.cacheHits = cache.hits() - hits;
        usage_.cacheMisses = cache.misses() - misses;
        usage_.programsLacking = cache.missingPrograms() - missingPrograms;
    }

    void resize(const Bindings& bindings, MemoryBudget& budget) override {
        setup_.shared->expectUsable();
        commands_.reset();
        if (!claim_) claim_.emplace(budget);
        Bindings sizes = bindings;
        withRouteFallback([&] { compiled_->place(sizes, *claim_); });
        transfers_.place(compiled_->allocations(), sizes);
        recordLaunches(sizes);
        record();
    }

    void trim() override {
        setup_.shared->expectUsable();
        commands_.reset();
        if (compiled_) compiled_->trim();
        transfers_.unpin();
        claim_.reset();
    }

    void run(std::span<Tensor> tensors, const RunControl& control) override {
        setup_.shared->expectUsable();
        // If prepare() throws, it may already have freed memory that the commands refer to.
        std::unique_ptr<Commands> recorded = std::move(commands_);
        if (!transfers_.prepare(tensors, compiled_->allocations())) commands_ = std::move(recorded);
        recorded.reset();
        if (!commands_) record();
        if (compiled_->faultWord()) transfers_.downloads().push_back(reinterpret_cast<std::byte*>(&fault_));
        if (control.isTimed) time();
        if (control.onKernel) {
            runOneByOne(control);
        } else {
            commands_->run(transfers_.uploads(), transfers_.downloads());
        }
        transfers_.finish(tensors);
        if (fault_ == 0) return;
        const Region& region = compiled_->stages().schedule.regions.at((fault_ & ~Generator::kGaveUp) - 1);
        const bool gaveUp = (fault_ & Generator::kGaveUp) != 0;
        clearFault();
        if (gaveUp) throw Declined("its data makes a loop too long for one invocation", region.nodes);
        throw RegionFailed(region, "an index is outside its axis");
    }

    std::vector<KernelSummary> kernels(const Bindings& bindings) const override {
        if (!compiled_) return {};
        std::vector<KernelSummary> list(transferCount(Storage::Kind::Input), {"upload", {}});
        const auto typeOf = [&](StorageId id) {
            const Storage& storage = compiled_->stages().schedule.storages[id];
            return storage.quantized() ? storage.storedType() : compiled_->allocations()[id].type;
        };
        for (const Kernel& kernel : compiled_->kernels()) {
            const Workload load{static_cast<double>(compiled_->stages().flops[kernel.stage].evaluate(bindings)),
                                kernel.region->bytes(bindings, typeOf)};
            list.push_back({kernel.name, kernel.region->nodes, seconds_[kernel.stage], load,
                            std::string(kernel.variants[kernel.chosen].algorithm)});
        }
        list.insert(list.end(), transferCount(Storage::Kind::Output), {"download", {}});
        return list;
    }

    Usage usage() const override { return Usage{compiled_ ? compiled_->allocations().bytes() : 0} += usage_; }

private:
    /// Compiles the stages of the chosen routes.
    void compileRoutes() {
        Stages stages(segment_, hints_);
        for (const RouteChoice& choice : choices_) choice.routes[choice.chosen].add(stages);
        seconds_.assign(stages.specifiers.size(), 0);
        compiled_.reset();
        auto compiled = std::make_unique<CompiledSegment>(setup_, std::move(stages), setup_.shared->weights);
        compiled->prepare(usage_);
        compiled_ = std::move(compiled);
        clearFault();
    }

    /// Calls `work`, after compiling the segment if needed. If the device declines some nodes, they return to their
    /// plain routes and it tries again. Only nodes that are declined on their plain routes go on to the CPU.
    template <class Work>
    void withRouteFallback(Work work) {
        for (;;) {
            try {
                if (!compiled_) compileRoutes();
                return work();
            } catch (const Declined& declined) {
                if (!revertToPlainRoutes(choices_, declined.nodes)) throw;
                compiled_.reset();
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
        if (compiled_->faultWord()) recording_.downloads.push_back({compiled_->faultWord(), 0, sizeof fault_});
        commands_ = device_.record(recording_);
    }

    /// Builds the list of launches for these sizes, and marks those that need a barrier.
    void recordLaunches(const Bindings& sizes) {
        recording_.launches.clear();
        launched_.clear();
        BarrierTracker barriers;
        for (const Kernel& kernel : compiled_->kernels()) {
            const TensorView& output = kernel.region->output;
            if (product(output.layout.shape).evaluate(sizes) == 0) continue;
            std::vector<BarrierTracker::Access> accesses{
                {compiled_->allocations().placeOf(output.storage), output.storage, true}};
            for (const TensorView* read : kernel.region->reads())
                accesses.push_back({compiled_->allocations().placeOf(read->storage), read->storage, false});
            const bool waits = barriers.needsBarrier(accesses) || kernel.carries() || !setup_.overrides.overlaps;
            for (Launch& launch : compiled_->launchesOf(kernel, sizes)) {
                launch.waits = waits;
                recording_.launches.push_back(std::move(launch));
                launched_.push_back(&kernel);
            }
        }
    }

    void clearFault() {
        fault_ = 0;
        if (compiled_->faultWord()) device_.write({compiled_->faultWord(), 0, sizeof fault_}, &fault_);
    }

    void upload() { device_.record({.uploads = recording_.uploads})->run(transfers_.uploads(), {}); }

    void time() {
        upload();
        const std::vector<double> nanoseconds = device_.time(recording_.launches);
        for (size_t i = 0; i < launched_.size(); ++i) seconds_[launched_[i]->stage] += nanoseconds[i] * 1e-9;
    }

    /// Submits each launch separately, so that the caller's callback runs before and after each kernel.
    void runOneByOne(const RunControl& control) {
        upload();
        for (size_t i = 0; i < launched_.size(); ++i) {
            const size_t index = transferCount(Storage::Kind::Input) + (launched_[i] - compiled_->kernels().data());
            if (i == 0 || launched_[i - 1] != launched_[i]) control.onKernel(index, false);
            control.stopIfCancelled();
            device_.record({.launches = {recording_.launches[i]}})->run({}, {});
            if (i + 1 == launched_.size() || launched_[i + 1] != launched_[i]) control.onKernel(index, true);
        }
        device_.record({.downloads = recording_.downloads})->run({}, transfers_.downloads());
    }

    Setup& setup_;
    Device& device_;
    Bindings hintedSizes_;
    Hints hints_;
    Schedule segment_;
    std::vector<RouteChoice> choices_;
    Transfers transfers_;
    std::optional<MemoryClaim> claim_;
    std::unique_ptr<CompiledSegment> compiled_;
    uint32_t fault_ = 0;           ///< The fault word after a run: 0, or 1 + the stage that faulted.
    std::vector<double> seconds_;  ///< The total measured time of each stage.
    Usage usage_;
    Recording recording_;
    std::vector<const Kernel*> launched_;  ///< The kernel of each launch in `recording_`.
    std::unique_ptr<Commands> commands_;
};

}  // namespace

std::unique_ptr<Executable> compileSegment(Setup& setup, Schedule schedule, const Bindings& hints) {
    return std::make_unique<GpuExecutable>(setup, std::move(schedule), hints);
}

}  // namespace minnow::impl::gpu
