// Lowers the ops of one graph of an MNN model in order, by the tables in ops/, and keeps the value of each tensor. The
// main graph has one Scope, and each use of a subgraph has another.

#pragma once

#include <map>

#include "converter/mnn/ops/ops.hpp"
#include "converter/problems.hpp"

namespace minnow::impl::mnn {

using TensorNames = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

/// Returns the tensor's name, or "tensorINDEX" if it has none.
std::string nameIn(const TensorNames* names, int64_t index);

/// This holds the state that all graphs of a model share.
struct Model {
    const wire::Net& net;
    std::string_view file;
    Weights::Store weights;
    /// This binds the symbol of each dynamic batch to 1, which is the size that the file declares.
    Bindings batches{};
};

class Scope {
public:
    /// Makes the scope of the main graph.
    Scope(Model& model, GraphBuilder& builder);

    GraphBuilder& builder() const { return builder_; }
    Weights& weights() { return weights_; }
    std::string_view file() const { return model_.file; }
    std::string nameOf(int64_t index) const { return nameIn(names_, index); }

    void define(int64_t index, MnnTensor value);
    const MnnTensor& find(int64_t index) const;
    bool has(int64_t index) const { return values_.contains(index); }
    /// Lowers the ops from `first` on. It continues past an op that fails, and returns the errors. Afterwards only the
    /// tensors in `outputs` are sure to have values, since the others may lie inside the If of a SizeFork.
    Problems lowerOps(const Sizes& outputs, size_t first = 0);
    /// Returns whether an axis of x has the size 1. For a dynamic size it throws a SizeFork, or returns nothing if no
    /// fork is possible.
    std::optional<bool> isOne(Var x, int64_t axis) const;

    const wire::Subgraph& subgraph(const flatbuffers::String* name) const;
    /// Lowers a subgraph into `builder`, with an argument for each of its inputs, and returns its outputs.
    std::vector<MnnTensor> call(const wire::Subgraph& graph, GraphBuilder& builder,
                                const std::vector<MnnTensor>& arguments) const;

    /// Returns whether a size is dynamic only because the batch is, and is 1 at the batch size that the file declares.
    bool isOneAtDeclaredBatch(const Dim& size) const;

    /// A static model has been lowered by MNN for one shape, and describes each of its tensors.
    bool isStatic() const { return model_.net.usage() == wire::Usage::Static; }
    /// Returns the tensor's description, which is empty if the graph has none.
    const wire::Description& descriptionOf(int64_t index) const;
    Sizes staticSizes(const wire::Op& op, size_t output) const;
    /// Returns zeros in the described shape, for a tensor of a static model that no op has written.
    MnnTensor zerosFor(int64_t index) const;

private:
    template <class Table>
    Scope(Model& model, GraphBuilder& builder, const Table& graph, int depth);

    bool lowerBothSides(const SizeFork& fork, const Sizes& outputs, size_t first);
    void lower(const wire::Op& op);
    void finish(const wire::Op& op, size_t output, MnnTensor result);

    Model& model_;
    GraphBuilder& builder_;
    Weights weights_;
    std::vector<const wire::Op*> ops_;
    const TensorNames* names_;
    int depth_;
    std::map<int64_t, const wire::Description*> descriptions_;
    /// The result of an op that has failed has an empty entry.
    std::map<int64_t, std::optional<MnnTensor>> values_;
    /// This holds the answer of isOne() for each size that has been forked on.
    std::map<std::string, std::optional<bool>> ones_;
};

/// Returns the tensor's quantization parameters, or null unless it has some that MNN's CPU backend would use.
const wire::Quantization* quantizationOf(const wire::Description& description);

/// Returns the first input's parameters if the op only moves or selects elements, or else null. A result without
/// parameters of its own inherits them.
const wire::Quantization* inheritedQuantization(const wire::Op& op, const std::vector<MnnTensor>& inputs);

/// Returns whether MNN computes the op in int8, provided that its result has quantization parameters.
bool runsInInt8(const wire::Op& op, const std::vector<MnnTensor>& inputs);

/// Quantizes and dequantizes a tensor that has quantization parameters. A fused ReLU in `producer` replaces their lower
/// bound.
MnnTensor rounded(const MnnTensor& x, const wire::Op* producer = nullptr);

}  // namespace minnow::impl::mnn
