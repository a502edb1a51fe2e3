#include "backend/cpu/cpu_backend.hpp"

#include "backend/cpu/instruction_sets.hpp"
#include "backend/cpu/kernels/creators.hpp"
#include "core/base/cores.hpp"
#include "core/base/integers.hpp"
#include "core/base/stopwatch.hpp"
#include "core/session/memory_plan.hpp"

namespace minnow::impl::cpu {
namespace {

/// Floats that only ever grow, and whose contents last for one segment's run. So all of a session's segments share
/// them.
class Workspace {
public:
    void reserve(int64_t count) {
        if (count <= memory_.count()) return;
        memory_ = Tensor(DataType::Float32, {count});
    }
    float* data() { return memory_.data<float>(); }
    int64_t bytes() const { return static_cast<int64_t>(memory_.bytes()); }

private:
    Tensor memory_{DataType::Float32, {0}};
};

class CpuBackend final : public Backend {
public:
    CpuBackend(std::shared_ptr<Shared> shared, const Options& options)
        : shared_(std::move(shared)), microkernels_(findMicrokernels(options.instructionSet)) {
        const int threads = std::min<int>(options.threads, usableCores().size());
        pool_ = shared_->pools
                    .get(threads, [&] { return std::make_unique<ThreadPool>(ThreadPool::Settings{threads, 500}); })
                    .get();
    }

    std::string_view name() const override { return "cpu"; }
    std::string deviceName() const override {
        return formatted("{}, {} thread{}", microkernels_.name, pool_->threads(), pool_->threads() == 1 ? "" : "s");
    }
    int64_t lanes() const override { return 1; }
    Usage usage() const override { return {arena_.bytes() + scratch_.bytes()}; }

    Refusal declines(const Graph& graph, const Node& node, const Bindings& /*hints*/) const override {
        const auto lacks = [](DataType type) { return type == DataType::Float64 || bitsOf(type) < 8; };
        if (Refusal refusal = declineTypes(graph, node, lacks)) return refusal;
        return noCreator<Create>(kCreators, graph, node);
    }

    std::unique_ptr<Executable> compile(Schedule schedule, const Bindings& hints) override;

private:
    friend class Executor;

    std::shared_ptr<Shared> shared_;
    const Microkernels& microkernels_;
    ThreadPool* pool_;
    Workspace arena_;
    Workspace scratch_;
};

/// Runs a segment's kernels in turn. It alone knows about threads.
class Executor final : public Executable {
public:
    Executor(CpuBackend& backend, Schedule schedule)
        : backend_(backend), schedule_(std::move(schedule)), addresses_(schedule_.storages.size()) {
        const Stopwatch watch;
        for (const Region& region : schedule_.regions) {
            const Site site{region, schedule_, backend.microkernels_, backend.shared_->weights};
            stages_.push_back({findCreator<Create>(kCreators, region.op, region.type)->create(site)});
        }
        packSeconds_ = watch.seconds();
    }

    void resize(const Bindings& bindings) override {
        std::vector<Lifetime> lifetimes;
        for (const Storage& storage : schedule_.storages) {
            const int64_t count = storage.kind == Storage::Kind::Scratch ? storage.count.evaluate(bindings) : 0;
            lifetimes.push_back({bytesFor(storage.type, count), storage.firstRegion, storage.lastRegion});
        }
        plan_ = planMemory(lifetimes);
        for (const int64_t bytes : plan_.blockBytes) backend_.arena_.reserve(bytes / kFloatBytes);

        const int threads = backend_.pool_->threads();
        scratchPerThread_ = 0;
        for (size_t i = 0; i < stages_.size(); ++i) {
            const bool isEmpty = product(schedule_.regions[i].output.layout.shape).evaluate(bindings) == 0;
            const Kernel::Work work = isEmpty ? Kernel::Work{} : stages_[i].kernel->resize(bindings, threads);
            stages_[i].tasks = work.tasks;
            scratchPerThread_ = std::max(scratchPerThread_, roundUp(work.scratch, MemoryPlan::kAlignment));
        }
        backend_.scratch_.reserve(scratchPerThread_ * threads);
    }

    void run(std::span<Tensor> tensors, bool isTimed) override {
        for (size_t i = 0; i < addresses_.size(); ++i) {
            const Storage& storage = schedule_.storages[i];
            addresses_[i] = storage.kind == Storage::Kind::Scratch
                                ? reinterpret_cast<std::byte*>(backend_.arena_.data()) + plan_.places[i].offset
                                : tensors[storage.value].data();
        }
        // While another session has the pool, this one runs on its caller's thread alone.
        ThreadPool& pool = *backend_.pool_;
        const auto ownership = pool.tryAcquire();
        for (Stage& stage : stages_) {
            std::optional<Stopwatch> watch;
            if (isTimed) watch.emplace();
            const auto body = [&](int64_t task, int thread) {
                stage.kernel->run(task, {addresses_.data()}, backend_.scratch_.data() + thread * scratchPerThread_);
            };
            if (ownership && pool.threads() > 1 && stage.tasks > 1) {
                pool.run(stage.tasks, body);
            } else {
                for (int64_t task = 0; task < stage.tasks; ++task) body(task, 0);
            }
            if (watch) stage.seconds += watch->seconds();
        }
    }

    std::vector<KernelSummary> kernels(const Bindings& bindings) const override {
        std::vector<KernelSummary> list;
        const auto typeOf = [&](StorageId id) { return schedule_.storages[id].type; };
        for (size_t i = 0; i < stages_.size(); ++i) {
            const Region& region = schedule_.regions[i];
            list.push_back(
                {stages_[i].kernel->name(), region.nodes, stages_[i].seconds, region.load(bindings, typeOf)});
        }
        return list;
    }

    Usage usage() const override { return {.packSeconds = packSeconds_}; }

private:
    static constexpr int64_t kFloatBytes = sizeof(float);

    struct Stage {
        std::unique_ptr<Kernel> kernel;
        int64_t tasks = 0;
        double seconds = 0;
    };

    CpuBackend& backend_;
    Schedule schedule_;
    std::vector<Stage> stages_;
    MemoryPlan plan_;
    std::vector<std::byte*> addresses_;
    double packSeconds_ = 0;
    int64_t scratchPerThread_ = 0;
};

std::unique_ptr<Executable> CpuBackend::compile(Schedule schedule, const Bindings& /*hints*/) {
    return std::make_unique<Executor>(*this, std::move(schedule));
}

}  // namespace

std::unique_ptr<Backend> createBackend(std::shared_ptr<Shared> shared, const Options& options) {
    return std::make_unique<CpuBackend>(std::move(shared), options);
}

}  // namespace minnow::impl::cpu
