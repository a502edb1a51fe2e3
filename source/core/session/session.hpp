#pragma once

#include <map>

#include "core/graph/input_shapes.hpp"
#include "core/session/plan.hpp"

namespace minnow::impl {

struct SessionOptions {
    /// Refuse to run any node on a backend but the first.
    bool strict = false;
    /// The first shapes of dynamic inputs, by name. Kernels are tuned for them.
    InputShapes shapes;
    CustomOps customOps;
    Observer observer;
    /// Without fusion each node has a kernel of its own, which is for tests and benchmarks.
    bool fuses = true;
};

/// A model with tensors of its own, ready to run on one thread at a time.
class Session {
public:
    /// `backends` is in order of preference. With none, the reference kernels run everything.
    Session(std::shared_ptr<const Graph> graph, std::vector<std::unique_ptr<Backend>> backends,
            const SessionOptions& options = {});

    const Graph& graph() const { return *graph_; }
    Backends backends() const { return context_.backends; }
    Tensor& input(size_t index) { return plan_.input(index); }
    Tensor& output(size_t index) { return plan_.output(index); }

    /// The input's elements are unspecified afterwards, unless its sizes stay the same.
    void resizeInput(size_t index, const Sizes& sizes);
    /// Brings everything up to the inputs' sizes. A run does so too, if need be.
    void resize();
    void run();
    /// On these inputs, of any sizes.
    void run(std::span<const Tensor> inputs);
    /// A run that adds to each kernel's `seconds`.
    void runTimed();

    std::vector<KernelReport> kernels() const { return plan_.kernels(); }
    /// It changes when kernels() does, as when a tensor has outgrown a device.
    int placements() const { return context_.placements; }
    Usage usage() const;

private:
    void bindInputs();

    std::shared_ptr<const Graph> graph_;
    std::vector<std::unique_ptr<Backend>> backends_;
    PlanContext context_;
    Plan plan_;
    bool inputsChanged_ = true;
};

}  // namespace minnow::impl
