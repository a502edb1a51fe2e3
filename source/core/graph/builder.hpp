// GraphBuilder makes every graph: in the converter, at load and in tests. Shape inference, constant folding and the
// resource limits are all applied here, as each node is added.

#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Builds a graph node by node. It checks each, infers its outputs' types, and folds it if its result is constant.
class GraphBuilder {
public:
    /// Says what becomes of fp16 and quantized weights. The converter keeps them all, to keep the file small. Loading
    /// dequantizes those that no kernel reads in that form.
    enum class Weights : uint8_t { Dequantize, KeepQuantized };

    GraphBuilder() = default;
    GraphBuilder(Weights weights, const ModelLimits& limits) : graph_{.limits = limits}, weights_(weights) {}
    /// Continues a finished graph, so that nodes can be added to it.
    GraphBuilder(Graph graph, Weights weights);

    /// Returns a builder for a branch or body of a node that is about to be added. Its first values are its inputs.
    GraphBuilder subgraph(const Op& op, const std::vector<ValueId>& inputs);
    size_t inputCount() const { return graph_.inputs.size(); }
    const ModelLimits& limits() const { return graph_.limits; }

    /// Records that constants come from a further file of this size. From then on, constants that far exceed the files
    /// count against the memory limit.
    void addFile(size_t bytes) { totals_->fileBytes = totals_->fileBytes.value_or(0) + static_cast<int64_t>(bytes); }
    /// Checks the limits before a constant is made whose elements no file holds.
    void expectRoom(DataType type, const Sizes& sizes) const;

    /// Sets the source model's node names that nodes get from now on.
    void setNames(std::vector<std::string> names);
    const std::vector<std::string>& names() const { return names_; }

    ValueId input(std::string name, TensorType type);
    void output(std::string name, ValueId value) { graph_.outputs.push_back({std::move(name), expanded(value)}); }

    /// Lets the app leave out an input of this name and type, which then holds `value`.
    void setDefault(const std::string& input, TensorType type, Constant value);
    /// Makes an input and an output the model's own state, which apps do not see. The input starts as `first`, and
    /// takes the output's value after each run.
    void keepAsState(const std::string& input, const std::string& output, Constant first);

    /// Names an intermediate value, so that a session can ask for it as an output.
    void name(std::string name, ValueId value) { graph_.tensors.push_back({std::move(name), value}); }
    ValueId constant(Constant tensor);
    ValueId constant(Tensor tensor) { return constant(std::make_shared<const Tensor>(std::move(tensor))); }
    ValueId scalar(double value, DataType type = DataType::Float32);
    /// Adds a constant list of int64.
    ValueId integers(const Sizes& values);

    std::vector<ValueId> addNode(Op op, std::vector<ValueId> inputs);
    ValueId add(Op op, std::vector<ValueId> inputs) { return addNode(std::move(op), std::move(inputs))[0]; }
    ValueId apply(Function function, std::vector<ValueId> inputs) {
        return add(Elementwise{function}, std::move(inputs));
    }

    /// Returns a value of the graph. The reference is valid until the next value is added.
    const Value& operator[](ValueId value) const { return graph_.values[value]; }

    /// Returns the graph, with its ports in their final order.
    Graph finish();
    /// Returns a graph that was continued, with the new nodes at its end.
    Graph release();

private:
    /// The counts that the limits apply to. They cover a graph and all its subgraphs, and include work that was thrown
    /// away.
    struct Totals {
        int64_t sourceNodes = 0;
        int64_t nodes = 0;
        int64_t givenBytes = 0;
        int64_t foldedBytes = 0;
        int64_t expandedBytes = 0;
        std::optional<int64_t> fileBytes;
        /// It finds each large result of folding by its bytes.
        std::unordered_map<std::string_view, Constant> folded;
        decltype(Graph::folds) folds;
    };

    std::string freshName();
    void nameUnknownSizes(Shape& shape);
    void nameShapeInputs(const Node& node);
    std::optional<std::vector<Dim>> elementsOf(const Node& node, const TensorType& result);
    Constant fold(const Node& node, const TensorType& result) const;
    /// Returns an earlier result of folding that equals this one, or else this one.
    Constant interned(Tensor folded) const;
    /// Returns a dequantized copy of a quantized constant, unless it is to be kept. Any other value is returned as it
    /// is.
    ValueId expanded(ValueId value);
    bool isShapeArithmetic(const Node& node, const TensorType& result) const;

    Graph graph_;
    Weights weights_ = Weights::Dequantize;
    /// Finds a result of shape arithmetic by its elements, since exporters compute each many times.
    std::unordered_map<std::string, ValueId> shapeValues_;
    std::unordered_map<ValueId, ValueId> expansions_;
    std::vector<std::string> names_;
    std::string scope_ = graph_.scope;
    int symbols_ = 0;
    int depth_ = 0;
    std::shared_ptr<Totals> totals_ = std::make_shared<Totals>();
};

}  // namespace minnow::impl
