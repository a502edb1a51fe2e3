#include "support/guards.hpp"

#include <cstring>

#include "core/base/integers.hpp"
#include "support/graphs.hpp"

namespace minnow::impl::test {

namespace {

constexpr int64_t kGuard = 32;  // Elements.

double patternOf(DataType type) { return type == DataType::Bool ? 1 : 93; }

/// Rewrites a schedule, and runs it on host tensors of its own.
class GuardedExecutable final : public Executable {
public:
    GuardedExecutable(Backend& backend, Schedule schedule, const Bindings& hints) : lanes_(backend.lanes()) {
        const std::vector<Storage> storages = schedule.storages;
        std::vector<Region> regions = std::exchange(schedule.regions, {});
        for (Storage& storage : schedule.storages) storage.firstRegion = storage.lastRegion = -1;
        for (StorageId id = 0; id < std::ssize(storages); ++id) widen(schedule, id);
        for (int i = 0; i < std::ssize(regions); ++i) {
            std::vector<const TensorView*> touched = regions[i].reads();
            touched.push_back(&regions[i].output);
            for (const TensorView* tensor : touched) {
                if (isWritten(storages[tensor->storage]))
                    const_cast<Dim&>(tensor->layout.offset) = tensor->layout.offset + kGuard;
            }
            for (StorageId id = 0; id < std::ssize(storages); ++id) {
                if (isWritten(storages[id]) && storages[id].firstRegion == i) setGuards(schedule, id);
            }
            schedule.append(regions[i]);
            for (StorageId id = 0; id < std::ssize(storages); ++id) {
                if (isWritten(storages[id]) && storages[id].lastRegion == i) readGuards(schedule, id);
            }
        }
        inner_ = backend.compile(std::move(schedule), hints);
    }

    void resize(const Bindings& bindings, MemoryBudget& budget) override { inner_->resize(bindings, budget); }
    std::vector<KernelSummary> kernels(const Bindings& bindings) const override { return inner_->kernels(bindings); }

    void run(std::span<Tensor> tensors, const RunControl& control) override {
        for (const auto& [own, value] : reads_) tensors_[own].borrow(tensors[value]);
        inner_->run(tensors_, control);
        for (const auto& [own, value] : writes_) {
            std::copy_n(tensors_[own].data() + bytesFor(tensors_[own].type(), kGuard), tensors[value].bytes(),
                        tensors[value].data());
        }
        for (const ValueId guard : guards_)
            EXPECT_THAT(tensors_[guard].reals(), testing::Each(patternOf(tensors_[guard].type())));
    }

private:
    static bool isWritten(const Storage& storage) {
        return storage.kind == Storage::Kind::Scratch || storage.kind == Storage::Kind::Output;
    }

    ValueId addTensor(DataType type, int64_t count) {
        tensors_.emplace_back(type, Sizes{count});
        return static_cast<ValueId>(tensors_.size() - 1);
    }

    void widen(Schedule& schedule, StorageId id) {
        Storage& storage = schedule.storages[id];
        if (isWritten(storage)) storage.count = roundUp(storage.count.number(), lanes_) + 2 * kGuard;
        if (storage.kind == Storage::Kind::Scratch) return;
        if (isWritten(storage)) storage.layout = Layout::dense({storage.count});
        const ValueId own = addTensor(storage.type, storage.count.number());
        (isWritten(storage) ? writes_ : reads_).emplace_back(own, std::exchange(storage.value, own));
    }

    static std::array<TensorView, 2> guardsOf(const Schedule& schedule, StorageId id) {
        return {TensorView{id, {{kGuard}, {1}, 0}},
                TensorView{id, {{kGuard}, {1}, schedule.storages[id].count - kGuard}}};
    }

    void setGuards(Schedule& schedule, StorageId id) {
        const DataType type = schedule.storages[id].type;
        const ValueId pattern = addTensor(type, kGuard);
        for (int64_t i = 0; i < kGuard; ++i) tensors_[pattern].setReal(i, patternOf(type));
        const TensorView from = schedule.add(Storage::Kind::Input, {type, {kGuard}}, pattern, 0, 1);
        for (const TensorView& guard : guardsOf(schedule, id))
            schedule.append({Elementwise{}, type, {{from}}, guard, 0});
    }

    void readGuards(Schedule& schedule, StorageId id) {
        const DataType type = schedule.storages[id].type;
        for (const TensorView& guard : guardsOf(schedule, id)) {
            const TensorView to = schedule.add(Storage::Kind::Output, {type, {kGuard}},
                                               guards_.emplace_back(addTensor(type, kGuard)), 0, 1);
            schedule.append({Elementwise{}, type, {{guard}}, to, 0});
        }
    }

    int64_t lanes_;
    std::vector<Tensor> tensors_;
    std::vector<std::pair<ValueId, ValueId>> reads_;  ///< One of tensors_, and the session's that it stands for.
    std::vector<std::pair<ValueId, ValueId>> writes_;
    std::vector<ValueId> guards_;
    std::unique_ptr<Executable> inner_;
};

class GuardedBackend final : public Backend {
public:
    explicit GuardedBackend(std::unique_ptr<Backend> inner) : inner_(std::move(inner)) {}
    std::string_view name() const override { return inner_->name(); }
    std::string deviceName() const override { return inner_->deviceName(); }
    int64_t lanes() const override { return inner_->lanes(); }
    Refusal declines(const Graph& graph, const Node& node, const Bindings& hints) const override {
        return inner_->declines(graph, node, hints);
    }
    std::unique_ptr<Executable> compile(Schedule schedule, const Bindings& hints) override {
        return std::make_unique<GuardedExecutable>(*inner_, std::move(schedule), hints);
    }

private:
    std::unique_ptr<Backend> inner_;
};

}  // namespace

std::unique_ptr<Backend> withGuards(std::unique_ptr<Backend> backend) {
    return std::make_unique<GuardedBackend>(std::move(backend));
}

}  // namespace minnow::impl::test
