#pragma once

#include <map>

#include "core/session/plan.hpp"

namespace minnow::impl {

struct SessionOptions {
    /// Refuse to run any node on a backend but the first.
    bool strict = false;
    /// The first shapes of dynamic inputs, by name. Kernels are tuned for them.
    std::map<std::string, Sizes, std::less<>> shapes;
};

/// A model with tensors of its own, ready to run on one thread at a time.
class Session {
public:
    /// `backends` is in order of preference. With none, the reference kernels run everything.
    Session(std::shared_ptr<const Graph> graph, std::vector<std::unique_ptr<Backend>> backends,
            const SessionOptions& options = {});

    const Graph& graph() const { return *graph_; }
    Backends backends() const { return backendList_; }
    Tensor& input(size_t index) { return plan_.tensor(graph_->inputs[index].value); }
    Tensor& output(size_t index) { return plan_.tensor(graph_->outputs[index].value); }

    /// The input's elements are unspecified afterwards, unless its sizes stay the same.
    void resizeInput(size_t index, const Sizes& sizes);
    /// Brings everything up to the inputs' sizes. A run does so too, if need be.
    void resize();
    void run();

    std::vector<KernelReport> kernels() const { return plan_.kernels(); }
    Usage usage() const;

private:
    void bindInputs();

    std::shared_ptr<const Graph> graph_;
    std::vector<std::unique_ptr<Backend>> backends_;
    std::vector<Backend*> backendList_;
    Bindings bindings_;
    Plan plan_;
    bool inputsChanged_ = true;
};

/// The index of the port with this name, or of the first for null. `kind` is "input" or "output", for the error.
size_t findPort(const std::vector<Port>& ports, const char* name, std::string_view kind);

}  // namespace minnow::impl
