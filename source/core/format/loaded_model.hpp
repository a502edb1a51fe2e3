#pragma once

#include "core/base/once_map.hpp"
#include "core/format/model_file.hpp"

// A model as its sessions get it. Inputs with defaults are constants, so each set of them that is given has a graph of
// its own.

namespace minnow::impl {

class LoadedModel {
public:
    LoadedModel(Bytes file, const ModelLimits& limits)
        : file_(std::move(file)), plain_(std::make_shared<const Graph>(readModel(file_, limits))) {}

    /// The graph in which all defaults are constants.
    const std::shared_ptr<const Graph>& graph() const { return plain_; }

    /// Whether this input has a default, and is no state of the model's.
    bool isOptional(const std::string& input) const {
        return plain_->defaults.contains(input) && !plain_->states.contains(input);
    }

    /// The graph in which these inputs can be given. Names of other inputs are ignored.
    std::shared_ptr<const Graph> graph(std::set<std::string> given) {
        std::erase_if(given, [&](const std::string& name) { return !isOptional(name); });
        if (given.empty()) return plain_;
        return others_.get(given,
                           [&] { return std::make_shared<const Graph>(readModel(file_, plain_->limits, given)); });
    }

private:
    Bytes file_;
    std::shared_ptr<const Graph> plain_;
    OnceMap<std::set<std::string>, std::shared_ptr<const Graph>> others_;
};

}  // namespace minnow::impl
