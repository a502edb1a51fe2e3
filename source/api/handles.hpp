#pragma once

#include "api/boundary.hpp"
#include "core/base/os/process.hpp"
#include "core/format/loaded_model.hpp"
#include "core/tensor/size_names.hpp"
#include "runtime/runtime.hpp"

// What the C ABI's opaque types are.

struct minnow_config : minnow::impl::Config {};

struct minnow_interpreter {
    /// Moving one keeps `info` valid: it points into the graph and into vectors.
    struct Port {
        minnow::impl::Sizes sizes;
        std::vector<std::string> texts;
        std::vector<const char*> textPointers;
        minnow_port_info info;
    };

    /// The graph for a session: the inputs that it has a shape or state for can be given.
    std::shared_ptr<const minnow::impl::Graph> graphFor(const minnow::impl::SessionOptions& options) const;

    std::shared_ptr<minnow::impl::LoadedModel> model;
    std::shared_ptr<const minnow::impl::Graph> graph;  ///< That in which all defaults are constants.
    minnow::impl::Runtime runtime;
    std::vector<Port> inputs;
    std::vector<Port> optionalInputs;
    std::vector<Port> outputs;
    minnow::impl::ForkGuard process;
};

/// As a user sees it: "3", "2*batch", or "?" if only a run tells.
inline std::string shownSize(const minnow::impl::Dim& size) {
    const std::string text = minnow::impl::asDeclared(size.symbolName() ? *size.symbolName() : size.text());
    return text.find('?') == std::string::npos ? text : "?";
}

/// For the tools.
minnow::impl::Session& sessionOf(minnow_session* session);

struct minnow_tensor {
    minnow::impl::Tensor* tensor = nullptr;
    std::string label = "the tensor";               ///< Or: input "x".
    std::unique_ptr<minnow::impl::Tensor> owned{};  ///< For one of the app's own.
    minnow::impl::Session* inputOf = nullptr;
    minnow::impl::Session* outputOf = nullptr;
    size_t index = 0;
    bool isResizable = false;  ///< For an output of a custom op, in its shape rule.
    bool isGuessed = false;    ///< For an input that still has the sizes which its session guessed.

    /// With its elements, which may have been on a device.
    minnow::impl::Tensor& onHost() const {
        return inputOf ? inputOf->input(index) : outputOf ? outputOf->output(index) : *tensor;
    }
};
