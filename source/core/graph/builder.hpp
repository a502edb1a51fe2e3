#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Builds a graph node by node. It checks each, infers its outputs' types, and folds it if its result is constant.
class GraphBuilder {
public:
    /// A builder for a branch of an If of this graph. Their symbols do not clash.
    GraphBuilder branch();

    /// The names that nodes get from now on.
    void setNames(std::vector<std::string> names) { names_ = std::move(names); }

    ValueId input(std::string name, TensorType type);
    void output(std::string name, ValueId value) { graph_.outputs.push_back({std::move(name), value}); }

    ValueId constant(Constant tensor) { return graph_.addConstant(std::move(tensor)); }
    ValueId constant(Tensor tensor) { return constant(std::make_shared<const Tensor>(std::move(tensor))); }
    ValueId scalar(double value, DataType type = DataType::Float32);
    /// A constant list of int64.
    ValueId integers(const Sizes& values);

    std::vector<ValueId> addNode(Op op, std::vector<ValueId> inputs);
    ValueId add(Op op, std::vector<ValueId> inputs) { return addNode(std::move(op), std::move(inputs))[0]; }
    ValueId apply(Function function, std::vector<ValueId> inputs) {
        return add(Elementwise{function}, std::move(inputs));
    }

    /// The reference lasts until the next value is added.
    const Value& operator[](ValueId value) const { return graph_.values[value]; }

    Graph finish() { return std::move(graph_); }

private:
    std::string freshName();
    void nameShapeInputs(const Node& node);
    Constant fold(const Node& node, const TensorType& result) const;
    bool isShapeArithmetic(const Node& node, const TensorType& result) const;

    Graph graph_;
    std::vector<std::string> names_;
    std::string scope_ = "?";
    int symbols_ = 0;
};

}  // namespace minnow::impl
