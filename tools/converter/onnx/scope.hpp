#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "converter/lowering/control_flow.hpp"
#include "converter/onnx/item.hpp"
#include "converter/onnx/tensors.hpp"
#include "converter/problems.hpp"

namespace minnow::impl::onnx {

/// What all graphs of one model share while it is imported.
struct ModelState {
    WeightFiles files;
    bool allowCustomOps = false;
    std::map<std::array<std::string_view, 3>, const FunctionProto*> functions{};  ///< By domain, name and overload.
    Problems problems{};
    std::set<std::string_view> defaults{};  ///< The main graph's initializers that stay inputs.
    int forks = 0;
    int64_t forkedNodes = 0;  ///< How many nodes were lowered once more for a size that may be 1.
};

/// The version of the default domain among these imports.
inline int64_t defaultOpset(const std::vector<OperatorSetIdProto>& imports, int64_t otherwise) {
    for (const auto& opset : imports) {
        if (opset.domain.empty() || opset.domain == "ai.onnx") return opset.version;
    }
    return otherwise;
}

/// The names of one ONNX graph, as it is lowered into a builder. Names that it lacks are looked up in its parent's.
class Scope {
public:
    /// For the main graph.
    Scope(ModelState& model, GraphBuilder& builder, int64_t opset) : model_(model), builder_(builder), opset_(opset) {}
    /// For a graph inside one of the parent's nodes.
    Scope(const Scope& parent, Subgraph& graph);

    ModelState& model() const { return model_; }
    GraphBuilder& builder() const { return builder_; }
    int64_t opset() const { return opset_; }
    /// The graph whose node is being lowered.
    const GraphProto& source() const { return *source_; }

    /// 16-bit floats are widened to float32 here, so no lowering meets them.
    void define(std::string_view name, Item item);
    Item find(std::string_view name) const;
    /// What the model declares of a value, or null.
    const ValueInfoProto* declaration(std::string_view name) const;

    /// What is lowered after a graph, in the scope where that ends. It gives other outputs for the graph's.
    using Sequel = std::function<Items(Scope&, const Items&)>;
    /// Lowers the initializers and nodes, and gives the outputs. `arguments` are its first inputs. A node that fails is
    /// added to the model's problems, and the rest go on, so that all are reported at once.
    Items lower(const GraphProto& graph, const Items& arguments = {}, const Sequel& sequel = {});

    using Arm = std::function<Items(Scope&)>;
    /// Thrown by the lowering of a node whose ranks depend on a condition. The rest of the graph is then lowered twice,
    /// once after each arm.
    struct Fork {
        Var condition;
        const GraphProto* yes;
        const GraphProto* no;
    };
    /// An If of the two arms. One that is invalid at these ranks and sizes is no problem until a run takes it.
    Items branch(Var condition, const Arm& yes, const Arm& no) const {
        return branch(condition, yes, no, Ending::Branch);
    }

    /// Returns whether the size of an axis is 1. If it is dynamic, the rest of the graph is lowered once for each
    /// answer. Returns nothing where that would repeat too many nodes.
    std::optional<bool> isOne(Var x, int64_t axis) const;

private:
    /// Where the outputs of a scope go.
    enum class Ending : uint8_t { Model, Branch, Elsewhere };
    /// Thrown by isOne().
    struct SizeFork {
        Dim size;
        Var isOne;
    };

    Items branch(Var condition, const Arm& yes, const Arm& no, Ending ending) const;
    Items forkOnSize(const SizeFork& fork, const GraphProto& graph, int node, const Sequel& sequel) const;
    void defineInitializers(const GraphProto& graph);
    Items lowerFrom(const GraphProto& graph, int first, const Sequel& sequel);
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
    std::string prefix_;  ///< Inside a function: the name of the node that calls it, and a slash.
    int depth_ = 0;
    Ending ending_ = Ending::Model;
    bool ownsBuilder_ = true;
    std::map<std::string, bool> ones_;  ///< By the text of a dynamic size: whether it is 1 in this scope.
    std::unordered_map<std::string_view, std::optional<Item>> items_;
    std::unordered_map<std::string_view, const ValueInfoProto*> declarations_;
};

}  // namespace minnow::impl::onnx
