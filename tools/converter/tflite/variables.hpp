#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "converter/lowering/shapes.hpp"

namespace minnow::impl::tflite {

using namespace converter;

/// What TFLite keeps from run to run. A graph keeps nothing, so each variable either has its first value at the start
/// of every run, or is exposed as an input and an output.
class Variables {
public:
    Variables(GraphBuilder& builder, bool areExposed) : builder_(builder), areExposed_(areExposed) {}

    /// While this is set, what is written is a first value.
    bool isStarting = false;

    /// With no first value, it starts as zeros.
    Var read(GraphBuilder& builder, const std::string& name, DataType type, const Sizes& sizes) {
        expectOutermost(builder);
        if (const auto found = current_.find(name); found != current_.end()) return found->second;
        builder.expectRoom(type, sizes);
        const auto first = first_.find(name);
        const Var start = first != first_.end() ? first->second : Var(builder, builder.constant(Tensor(type, sizes)));
        kept_.push_back(name);
        const Var value = areExposed_ ? Var(builder, builder.input(name, {start.type(), start.shape()})) : start;
        return current_.emplace(name, value).first->second;
    }

    void write(const std::string& name, Var value) {
        expectOutermost(value.builder());
        (isStarting ? first_ : current_).insert_or_assign(name, value);
        if (!isStarting) written_.push_back(name);
    }

    void finish(const std::function<void(std::string_view)>& warn) {
        if (areExposed_) {
            for (const std::string& name : kept_) builder_.output(name + ".next", current_.at(name).id());
        } else if (std::ranges::find_first_of(kept_, written_) != kept_.end()) {
            warn("each run starts from the variables' first values; `convert --state` makes them inputs and outputs");
        }
    }

private:
    void expectOutermost(const GraphBuilder& builder) const {
        if (&builder != &builder_) unsupported("variables inside IF and WHILE are not supported");
    }

    GraphBuilder& builder_;
    bool areExposed_;
    std::map<std::string, Var> first_;
    std::map<std::string, Var> current_;
    std::vector<std::string> kept_;  ///< Those that a run reads before it writes them.
    std::vector<std::string> written_;
};

}  // namespace minnow::impl::tflite
