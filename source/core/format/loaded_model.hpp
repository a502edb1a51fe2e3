// A loaded model, which keeps the mapped file and the graphs that are read from it. An input with a default is a
// constant until a session gives it, so each set of such inputs has a graph of its own.

#pragma once

#include "core/base/once_map.hpp"
#include "core/format/model_file.hpp"

namespace minnow::impl {

class LoadedModel {
public:
    LoadedModel(Bytes file, const ModelLimits& limits)
        : file_(std::move(file)), plain_(std::make_shared<const Graph>(readModel(file_, limits))) {}

    /// Returns the graph in which all defaults are constants.
    const std::shared_ptr<const Graph>& graph() const { return plain_; }

    /// Returns whether this input has a default and is not part of the model's state.
    bool isOptional(const std::string& input) const {
        return plain_->defaults.contains(input) && !plain_->states.contains(input);
    }

    /// Returns the graph in which these optional inputs stay inputs. Names of other inputs are ignored.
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
