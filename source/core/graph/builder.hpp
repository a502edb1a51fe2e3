#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Builds a graph node by node. It checks each, infers its outputs' types, and folds it if its result is constant.
class GraphBuilder {
public:
    /// The converter keeps all fp16 and quantized weights as they are, to keep the file small. Loading widens those
    /// that no kernel reads so.
    enum class Weights : uint8_t { Dequantize, KeepQuantized };

    GraphBuilder() = default;
    GraphBuilder(Weights weights, const ModelLimits& limits) : graph_{.limits = limits}, weights_(weights) {}
    /// To add to a finished graph.
    GraphBuilder(Graph graph, Weights weights) : graph_(std::move(graph)), weights_(weights), scope_("?+") {}

    /// A builder for a branch or body of a node that is about to be added. Its first values are its inputs.
    GraphBuilder subgraph(const Op& op, const std::vector<ValueId>& inputs);
    size_t inputCount() const { return graph_.inputs.size(); }
    const ModelLimits& limits() const { return graph_.limits; }

    /// Says that constants come from a file of this size too. From then on, those far beyond the files count as memory.
    void addFile(size_t bytes) { tally_->fileBytes = tally_->fileBytes.value_or(0) + static_cast<int64_t>(bytes); }
    /// Before a constant is made whose elements no file holds.
    void expectRoom(DataType type, const Sizes& sizes) const;

    /// The names that nodes get from now on.
    void setNames(std::vector<std::string> names);
    const std::vector<std::string>& names() const { return names_; }

    ValueId input(std::string name, TensorType type);
    void output(std::string name, ValueId value) { graph_.outputs.push_back({std::move(name), expanded(value)}); }

    /// Lets the app leave out an input of this name and type, which then holds `value`.
    void setDefault(const std::string& input, TensorType type, Constant value);
    /// Makes an input and an output the model's own state, which apps do not see. The input starts as `first`, and
    /// takes the output after each run.
    void keepAsState(const std::string& input, const std::string& output, Constant first);

    /// So that a session can ask for it.
    void name(std::string name, ValueId value) { graph_.tensors.push_back({std::move(name), value}); }
    ValueId constant(Constant tensor);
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

    Graph finish();

private:
    /// Over a graph and all inside it, with the work that was thrown away.
    struct Tally {
        int64_t sourceNodes = 0;
        int64_t nodes = 0;
        int64_t givenBytes = 0;
        int64_t foldedBytes = 0;
        int64_t expandedBytes = 0;
        std::optional<int64_t> fileBytes;
        std::unordered_map<std::string_view, Constant> folded;  ///< The large results, by their bytes.
    };

    std::string freshName();
    void nameUnknownSizes(Shape& shape);
    void nameShapeInputs(const Node& node);
    std::optional<std::vector<Dim>> elementsOf(const Node& node, const TensorType& result);
    Constant fold(const Node& node, const TensorType& result) const;
    /// Returns an earlier result of folding that equals this one, or else this one.
    Constant interned(Tensor folded) const;
    /// In the place of a packed constant.
    ValueId expanded(ValueId value);
    bool isShapeArithmetic(const Node& node, const TensorType& result) const;

    Graph graph_;
    Weights weights_ = Weights::Dequantize;
    std::unordered_map<std::string, ValueId> shapeValues_;  ///< By their elements: exporters compute each many times.
    std::unordered_map<ValueId, ValueId> expansions_;
    std::vector<std::string> names_;
    std::string scope_ = "?";
    int symbols_ = 0;
    int depth_ = 0;
    std::shared_ptr<Tally> tally_ = std::make_shared<Tally>();
};

}  // namespace minnow::impl
