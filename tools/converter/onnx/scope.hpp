// The symbol table and the node loop of the ONNX importer. A Scope walks one graph, subgraph or function body, calls
// the lowering of each node, and inlines functions. branches.cpp has the members that build an If.

#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "converter/onnx/item.hpp"
#include "converter/onnx/tensors.hpp"
#include "converter/problems.hpp"
#include "core/composite/control_flow.hpp"

namespace minnow::impl::onnx {

/// The state that all graphs of one model share while it is imported.
struct ModelState {
    WeightFiles files;
    bool allowCustomOps = false;
    std::map<std::array<std::string_view, 3>, const FunctionProto*>
        functions{};  ///< Keyed by domain, name and overload.
    Problems problems{};
    std::set<std::string_view> defaults{};  ///< The main graph's initializers that stay inputs.
    int forks = 0;
    int64_t forkedNodes = 0;  ///< Counts the nodes that were lowered again for a size that may be 1.
};

/// Returns the opset version of the default domain among these imports, or `otherwise` if they have none.
inline int64_t defaultOpset(const std::vector<OperatorSetIdProto>& imports, int64_t otherwise) {
    for (const auto& opset : imports) {
        if (opset.domain.empty() || opset.domain == "ai.onnx") return opset.version;
    }
    return otherwise;
}

/// Holds the names of one ONNX graph while it is lowered into a builder. A name that it lacks is looked up in its
/// parent.
class Scope {
public:
    /// Creates the scope of the main graph or of a function's body.
    Scope(ModelState& model, GraphBuilder& builder, int64_t opset) : model_(model), builder_(builder), opset_(opset) {}
    /// Creates the scope of a subgraph of one of the parent's nodes.
    Scope(const Scope& parent, Subgraph& graph);

    ModelState& model() const { return model_; }
    GraphBuilder& builder() const { return builder_; }
    int64_t opset() const { return opset_; }
    /// Returns the graph whose node is being lowered.
    const GraphProto& source() const { return *source_; }

    /// Binds a name. It widens fp16 and bf16 to float32, so no lowering receives them.
    void define(std::string_view name, Item item);
    Item find(std::string_view name) const;
    /// Returns the type and shape that the model declares for a value, or null.
    const ValueInfoProto* declaration(std::string_view name) const;

    /// Lowers whatever follows a graph, in the scope where that graph ends. It takes the graph's outputs, and returns
    /// their replacements.
    using Continuation = std::function<Items(Scope&, const Items&)>;
    /// Lowers the initializers and nodes, and returns the outputs. `arguments` are bound to the graph's first inputs. A
    /// node that fails is added to the model's problems and lowering goes on, so that all are reported at once.
    Items lower(const GraphProto& graph, const Items& arguments = {}, const Continuation& continuation = {});

    using Arm = std::function<Items(Scope&)>;
    /// A lowering throws this if the ranks of its results depend on a condition. The rest of the graph is then lowered
    /// twice, once after each arm.
    struct Fork {
        Var condition;
        const GraphProto* yes;
        const GraphProto* no;
    };
    /// Says whether a scope's outputs are those of the model, those of an If's branch, or those of a loop or a
    /// function.
    enum class Ending : uint8_t { Model, Branch, Elsewhere };

    /// Builds an If of the two arms. An arm that is invalid at these ranks and sizes is an error only in a run that
    /// takes it.
    Items branch(Var condition, const Arm& yes, const Arm& no, Ending ending = Ending::Branch) const;

    /// Returns whether the size of an axis is 1. If it is dynamic, this throws a SizeFork, and the rest of the
    /// graph is lowered once for each answer. Returns nothing where that would repeat too many nodes.
    std::optional<bool> isOne(Var x, int64_t axis) const;

private:
    Items forkOnSize(const SizeFork& fork, const GraphProto& graph, int node, const Continuation& continuation) const;
    void defineInitializers(const GraphProto& graph);
    Items lowerFrom(const GraphProto& graph, int first, const Continuation& continuation);
    Items lowerNode(const NodeProto& node);
    Items inlineFunction(const NodeProto& call, const FunctionProto& function) const;
    void defineOutputs(const NodeProto& node, const Items& results);
    void report(const NodeProto& node, const Error& error) const;
    void reportUnknownOpsInside(const NodeProto& node) const;
    const FunctionProto* findFunction(const NodeProto& node) const;
    std::string nameOf(const NodeProto& node) const;

    ModelState& model_;
    GraphBuilder& builder_;
    int64_t opset_;
    const GraphProto* source_ = nullptr;
    const Scope* parent_ = nullptr;
    Subgraph* graph_ = nullptr;
    std::string prefix_;  ///< Inside a function, node names start with the caller's name and a slash.
    int depth_ = 0;
    Ending ending_ = Ending::Model;
    bool ownsBuilder_ = true;
    std::map<std::string, bool> ones_;  ///< Maps a dynamic size's text to whether it is 1 in this scope.
    std::unordered_map<std::string_view, std::optional<Item>> items_;
    std::unordered_map<std::string_view, const ValueInfoProto*> declarations_;
};

}  // namespace minnow::impl::onnx
