#include "core/session/session.hpp"

#include <algorithm>
#include "core/session/hints.hpp"

namespace minnow::impl {
namespace {

std::vector<Backend*> pointersTo(const std::vector<std::unique_ptr<Backend>>& backends) {
    std::vector<Backend*> pointers(backends.size());
    std::ranges::transform(backends, pointers.begin(), &std::unique_ptr<Backend>::get);
    return pointers;
}

void refuseFallbacks(const std::vector<KernelReport>& kernels) {
    std::string list;
    for (const KernelReport& kernel : kernels) {
        if (kernel.fellBack) list += formatted("\n  {} ({})", joined(kernel.nodes), kernel.reason);
    }
    if (!list.empty()) unsupported("strict mode is on, and these nodes would fall back to the CPU:{}", list);
}

}  // namespace

Session::Session(std::shared_ptr<const Graph> graph, std::vector<std::unique_ptr<Backend>> backends,
                 const SessionOptions& options)
    : graph_(std::move(graph)),
      backends_(std::move(backends)),
      context_{pointersTo(backends_), hintsFor(*graph_, options.shapes), options.customOps, options.observer,
               options.fuses},
      plan_(*graph_, context_) {
    if (options.strict) refuseFallbacks(kernels());
    context_.isStrict = options.strict && backends_.size() > 1;
    bool guessed = false;
    for (size_t i = 0; i < graph_->inputs.size(); ++i) {
        const Shape& shape = graph_->values[graph_->inputs[i].value].shape;
        guessed = guessed || !(isStatic(shape) || options.shapes.contains(graph_->inputs[i].name));
        resizeInput(i, evaluate(shape, context_.bindings));
    }
    try {
        resize();
    } catch (const Error& error) {
        // Our guess need not suit the model. The error comes again at the first run unless the user resizes.
        if (!guessed || error.fault() != Fault::InvalidModel) throw;
    }
}

void Session::resizeInput(size_t index, const Sizes& sizes) {
    checkInputShape(*graph_, graph_->inputs[index], sizes);
    input(index).resize(sizes);
    inputsChanged_ = true;
}

void Session::bindInputs() {
    if (!inputsChanged_) return;
    Bindings named;
    for (size_t i = 0; i < graph_->inputs.size(); ++i) bindInput(*graph_, graph_->inputs[i], input(i).sizes(), named);
    for (const auto& [name, size] : named) context_.bindings[name] = size;
    inputsChanged_ = false;
}

void Session::resize() {
    bindInputs();
    plan_.resize();
}

void Session::run() {
    bindInputs();
    context_.isTimed = false;
    plan_.run();
}

void Session::run(std::span<const Tensor> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
        resizeInput(i, inputs[i].sizes());
        input(i).assign(inputs[i]);
    }
    run();
}

void Session::runTimed() {
    bindInputs();
    context_.isTimed = true;
    plan_.run();
}

Usage Session::usage() const {
    Usage total = plan_.usage();
    for (const auto& backend : backends_) total += backend->usage();
    return total;
}

}  // namespace minnow::impl
