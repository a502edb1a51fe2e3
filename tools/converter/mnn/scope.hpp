#pragma once

#include <map>

#include "converter/mnn/ops/ops.hpp"
#include "converter/problems.hpp"

// Lowers the ops of one graph of an MNN model in their order, and keeps its tensors. The main graph has one Scope, and
// each use of a subgraph another.

namespace minnow::impl::mnn {

using TensorNames = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

/// Makes up a name for a tensor that has none.
std::string nameIn(const TensorNames* names, int64_t index);

/// What all the graphs of a model share.
struct Model {
    const wire::Net& net;
    std::string_view file;
    Weights::Store weights;
    /// A 1 for the symbol of each batch that the file gives as 1.
    Bindings batches{};
};

class Scope {
public:
    /// For the main graph.
    Scope(Model& model, GraphBuilder& builder);

    GraphBuilder& builder() const { return builder_; }
    Weights& weights() { return weights_; }
    std::string_view file() const { return model_.file; }
    std::string nameOf(int64_t index) const { return nameIn(names_, index); }

    void define(int64_t index, Ordered value);
    const Ordered& find(int64_t index) const;
    bool has(int64_t index) const { return values_.contains(index); }
    /// Goes on past an op that fails, and returns why each did.
    Problems lowerOps();

    const wire::Subgraph& subgraph(const flatbuffers::String* name) const;
    /// Lowers a subgraph into `builder`, with an argument for each of its inputs, and returns its outputs.
    std::vector<Ordered> call(const wire::Subgraph& graph, GraphBuilder& builder,
                              const std::vector<Ordered>& arguments) const;

    /// Whether a size is dynamic only because the batch is, and is 1 at the batch that the file declares.
    bool isOneAtDeclaredBatch(const Dim& size) const;

    /// A static model has been lowered by MNN for one shape, and describes each of its tensors.
    bool isStatic() const { return model_.net.usage() == wire::Usage::Static; }
    /// Empty if the graph has none for the tensor.
    const wire::Description& descriptionOf(int64_t index) const;
    Sizes staticSizes(const wire::Op& op, size_t output) const;
    /// A tensor of a static model that nothing has written to.
    Ordered zerosFor(int64_t index) const;

private:
    template <class Table>
    Scope(Model& model, GraphBuilder& builder, const Table& graph, int depth);

    void lower(const wire::Op& op);
    void finish(const wire::Op& op, size_t output, Ordered result);

    Model& model_;
    GraphBuilder& builder_;
    Weights weights_;
    std::vector<const wire::Op*> ops_;
    const TensorNames* names_;
    int depth_;
    std::map<int64_t, const wire::Description*> descriptions_;
    std::map<int64_t, std::optional<Ordered>> values_;  ///< Empty for the result of an op that has failed.
};

}  // namespace minnow::impl::mnn
