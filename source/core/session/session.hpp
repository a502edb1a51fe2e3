#pragma once

#include <map>
#include <mutex>

#include "core/graph/input_shapes.hpp"
#include "core/session/state.hpp"

namespace minnow::impl {

struct SessionOptions {
    /// Refuse to run any node on a backend but the first.
    bool strict = false;
    /// The first shapes of dynamic inputs, by name. Kernels are tuned for them.
    InputShapes shapes;
    CustomOps customOps;
    Observer observer;

    /// The outputs and named tensors to compute, in place of the model's outputs, unless it is empty.
    std::vector<std::string> outputs{};
    /// Besides the model's own.
    StatePairs states{};
    /// For random ops. With none, each session has noise of its own.
    std::optional<uint64_t> seed{};
};

/// A model with tensors of its own, ready to run on one thread at a time.
class Session {
public:
    /// `backends` is in order of preference. With none, the reference kernels run everything. Without `fuses`
    /// each node has a kernel of its own, which the kernel benchmark and tests compare with.
    Session(std::shared_ptr<const Graph> graph, std::vector<std::unique_ptr<Backend>> backends,
            const SessionOptions& options = {}, bool fuses = true);

    /// Goes on with the same model, in which more of the inputs that have defaults can be given. All tensors keep their
    /// memory and their elements, but the inputs may change places.
    void replaceGraph(std::shared_ptr<const Graph> graph);

    /// Keeps other threads out while it lasts, and fails if one is in. Each call below that changes anything takes one.
    std::unique_lock<std::recursive_mutex> takeTurn();

    const Graph& graph() const { return *graph_; }
    Backends backends() const { return context_.backends; }
    /// Each stays at its address. Asking for it brings its elements to the host.
    Tensor& input(size_t index);
    Tensor& output(size_t index);

    /// See Tensor::bind().
    void bindInput(size_t index, std::span<std::byte> memory);
    void bindOutput(size_t index, std::span<std::byte> memory);
    /// At each resize and run, the input takes what the other session's output was after its last run.
    void follow(size_t input, Session& source, size_t output);

    /// The input's elements are unspecified afterwards, unless its sizes stay the same.
    void resizeInput(size_t index, const Sizes& sizes);
    /// Brings everything up to the inputs' sizes. A run does so too, if need be.
    void resize();
    void run() { runPlan(false, nullptr); }
    /// On these inputs, of any sizes.
    void run(std::span<const Tensor> inputs);
    /// A run that adds to each kernel's `seconds`.
    void runTimed() { runPlan(true, nullptr); }
    void run(KernelHook hook) { runPlan(false, std::move(hook)); }
    /// Any thread may call it. The run in progress, if any, fails at its next kernel, and leaves the state as it was.
    void cancel() { context_.isCancelled = true; }
    /// Puts the state back to its first values, and starts seeded noise again.
    void resetState();
    /// Any thread may call it. Frees what the next run can make again, after the run in progress if there is one.
    void trim();

    std::vector<KernelReport> kernels() const { return plan_->kernels(); }
    /// It changes when kernels() does, as when a tensor has outgrown a device.
    int placements() const { return context_.placements; }
    Usage usage() const;
    std::vector<std::string> stateWarnings() const { return state_->warnings(*plan_); }

private:
    /// By a port's index. Two sessions share each tensor, which has an output's elements.
    using Links = std::map<size_t, std::shared_ptr<Tensor>>;

    /// The same, for what a callback of the run in progress may not do.
    std::unique_lock<std::recursive_mutex> takeIdleTurn();
    /// Makes the state and the plan for `graph_`, and gives the inputs their first sizes.
    void compile();
    const Port& plainInput(size_t index) const;
    Tensor& tensorOfOutput(size_t index);
    void publish(size_t index, Tensor& link);
    void bindInputs();
    void runPlan(bool isTimed, KernelHook hook);

    SessionOptions options_;
    std::shared_ptr<const Graph> graph_;
    MemoryBudget memory_;
    std::vector<std::unique_ptr<Backend>> backends_;
    PlanContext context_;
    std::unique_ptr<State> state_;
    std::unique_ptr<Plan> plan_;
    MemoryClaim inputsClaim_{memory_};
    Links sources_;
    Links targets_;
    std::map<size_t, Tensor> copies_;  ///< Of each output that is also an input or an earlier output.
    std::vector<bool> isIdle_;         ///< By input: whether the chosen outputs do without it.
    std::atomic<bool> owesTrim_ = false;
    bool inputsChanged_ = true;
    std::recursive_mutex turn_;
    std::mutex trimming_;  ///< A turn waits for a trim, where it would fail for anything else.
    bool isRunning_ = false;
};

}  // namespace minnow::impl
