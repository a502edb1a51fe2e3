#pragma once

#include <filesystem>
#include <unordered_map>

#include "converter/onnx/source_node.hpp"

namespace minnow::impl::onnx {

/// What all graphs of one model share while it is imported.
struct ModelState {
    int64_t opset = 0;
    std::filesystem::path folder;
    std::vector<std::string> problems;
    Fault fault = Fault::Unsupported;
};

/// The names of one ONNX graph, as it is lowered into a builder. Names that it lacks are looked up in its parent's.
class Scope {
public:
    Scope(ModelState& model, GraphBuilder& builder, const Scope* parent = nullptr)
        : model_(model), builder_(builder), parent_(parent) {}

    ModelState& model() const { return model_; }
    GraphBuilder& builder() const { return builder_; }

    void define(const std::string& name, Var value) { values_.insert_or_assign(name, value); }
    /// A constant of another graph is brought into this one.
    Var find(const std::string& name) const;

    /// Lowers the initializers and nodes, and gives the outputs. A node that fails is added to the model's problems,
    /// and the rest go on, so that all are reported at once.
    Vars lower(const GraphProto& graph);

    /// Thrown for a value whose node has failed already.
    struct Spoiled {};

private:
    void lowerNode(const NodeProto& node);

    ModelState& model_;
    GraphBuilder& builder_;
    const Scope* parent_;
    std::unordered_map<std::string, std::optional<Var>> values_;
};

/// The names that a graph takes from the graphs round it, added to `names` if they are new.
void collectFreeNames(const GraphProto& graph, std::vector<std::string>& names);

}  // namespace minnow::impl::onnx
