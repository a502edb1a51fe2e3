#pragma once

#include <map>
#include <set>

#include "converter/lowering/control_flow.hpp"
#include "tflite_generated.h"

// What a TFLite model keeps from run to run: resource variables, and variable tensors such as an LSTM's state. A graph
// has no side effects, so this tracks the value that each variable has at each point of the lowering. One that a run
// reads before it writes it becomes an input and an output, which the session hands on as state.

namespace minnow::impl::tflite {

using namespace converter;

/// A variable is known by a number. The handle of a resource variable is an int32 constant with that number.
class Variables {
public:
    using Ids = std::set<int64_t>;

    /// `subgraph` is the model's entry point, whose calls form no cycle. If `areExposed`, the app holds the state.
    Variables(const wire::Model& root, int64_t subgraph, GraphBuilder& builder, bool areExposed);

    /// Notes one of the model's own inputs, before anything is lowered.
    void addInput(const std::string& name, Var input);

    int64_t idOf(const wire::VarHandle& handle);
    /// Returns nothing unless the tensor is a variable that the subgraph's caller does not feed.
    std::optional<int64_t> idOf(const wire::Subgraph& graph, int64_t tensor);
    /// Returns the variables that the op's subgraphs may write. `handles` has an id, or -1, for each of its inputs.
    Ids writtenBy(const wire::Operator& op, const Sizes& handles);
    /// Returns the variables that the graph under construction may write.
    const Ids& writable() const { return frames_.back().writable; }

    /// A variable tensor that is quantized is read and written as floats.
    Var read(int64_t id) { return read(id, frames_.size() - 1); }
    Vars read(const Ids& ids);
    void write(int64_t id, Var value);
    /// Writes the last of the `values` to the variables `ids`, and returns the others.
    Vars write(const Ids& ids, Vars values);
    /// Gives a variable tensor other sizes than the file does, unless it is in use already. -1 is a dynamic size.
    void resize(int64_t id, const Sizes& sizes);

    /// Runs `lower`, whose writes are first values.
    void initialize(const std::function<void()>& lower);
    /// Runs `lower` for a branch or a loop's body, and appends the last values of the `written` variables to its
    /// results.
    Vars inside(Subgraph& graph, const Ids& written, const std::function<Vars()>& lower);

    /// Adds the state's outputs, once the whole model is lowered.
    void finish();

private:
    struct Variable {
        std::string name;
        bool isTensor = false;
        const wire::Tensor* declared = nullptr;  ///< A tensor that gives its type, and its sizes if it starts as zeros.
        std::set<Sizes> signatures{};            ///< The sizes that the file gives it in each place.
        std::optional<Var> first{};
    };
    /// The variables of one graph under construction.
    struct Frame {
        Subgraph* graph;  ///< Null for the outermost.
        Ids writable;
        std::map<int64_t, Var> values{};
    };
    struct State {
        std::string name;
        Constant first;
        std::function<Var()> next;
    };

    int64_t intern(const std::string& key, Variable variable);
    void scan(const wire::Subgraph& graph, const Sizes& handles, Ids& written);
    Var read(int64_t id, size_t depth);
    Var firstValue(const Variable& variable);
    Var valueAtStart(int64_t id);
    Var addState(std::string name, const TensorType& type, Constant first, std::function<Var()> next);
    Var isAsInLastRun(const std::string& name, Var list);

    const wire::Model& root_;
    GraphBuilder& builder_;
    bool areExposed_;
    bool isInitializing_ = false;
    std::map<std::string, int64_t> ids_;
    std::vector<Variable> variables_;
    std::vector<Frame> frames_;
    std::vector<State> states_;
    std::set<std::string> inputNames_;
    Vars dynamicInputs_;
    std::map<std::string, Var> comparisons_;
};

}  // namespace minnow::impl::tflite
