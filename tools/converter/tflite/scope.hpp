// Walks the operators of a TFLite subgraph in order, hands each to its lowering in ops/, and keeps the value of each
// tensor. Quantized tensors are dequantized for their readers and quantized again after their producers.

#pragma once

#include <set>

#include "converter/flatbuffer_reader.hpp"
#include "converter/lowering/quantization.hpp"
#include "converter/options.hpp"
#include "converter/problems.hpp"
#include "converter/tflite/variables.hpp"

namespace minnow::impl::tflite {

/// This holds the state that all subgraphs of a model share.
struct Model {
    const wire::Model& root;
    std::string_view file;
    const Options& options;
    Variables variables;
    Problems problems{};
    Sizes open{};                  ///< These are the subgraphs that are being lowered.
    std::set<int64_t> searched{};  ///< These subgraphs have had their unknown ops reported.
    int64_t forkedNodes = 0;       ///< This counts the operators that have been lowered again for a SizeFork.
};

/// A Scope lowers one subgraph, and knows the value of each of its tensors. An op on quantized tensors becomes its
/// float form between a Dequantize and a Quantize, which the backends match to int8 kernels.
class Scope {
public:
    Scope(Model& model, int64_t subgraph, GraphBuilder& builder);

    Model& model() const { return model_; }
    GraphBuilder& builder() const { return builder_; }
    const wire::Subgraph& graph() const { return graph_; }
    const wire::Tensor& tensor(int64_t index) const { return entryOf(graph_.tensors(), index, "tensor"); }
    /// Returns the tensor's name. Its index is added if the name is empty, or belongs to another tensor.
    std::string nameOf(int64_t index) const;

    /// Lowers the subgraph, and returns its outputs in their stored() form. The model's own outputs have their declared
    /// types.
    Vars lower(const Vars& inputs);
    /// Marks a tensor whose producer has failed, so that its readers are skipped without further errors.
    void poison(int64_t index) { slotOf(index).isPoisoned = true; }

    /// Returns the elements that the file holds for a tensor.
    Tensor data(int64_t index) const;
    /// Returns the tensor's value in its computedType(). A quantized tensor stays an integer one.
    Var stored(int64_t index);
    /// Returns the tensor's value, dequantized to floats if it is quantized.
    Var real(int64_t index);
    /// Sets the tensor's value, which may be in its stored() or its real() form.
    void define(int64_t index, Var value);
    /// Returns whether an axis of x has the size 1. For a dynamic size it throws a SizeFork, or returns nothing if no
    /// fork is possible.
    std::optional<bool> isOne(Var x, int64_t axis) const;

private:
    struct Slot {
        std::optional<Var> stored;
        std::optional<Var> real;
        bool isPoisoned = false;
    };

    /// Makes the scope of one side of a fork.
    Scope(Scope& outer, Subgraph& side);

    Slot& slotOf(int64_t index);
    bool hasValue(int64_t index) const;
    Vars lowerFrom(size_t first);
    std::optional<Vars> lowerBothSides(const SizeFork& fork, size_t first);
    Var toStored(int64_t index, Var value);
    void readAsSigned(int64_t index);
    void lowerOperator(const wire::Operator& op, const std::string& kind);

    Model& model_;
    const wire::Subgraph& graph_;
    GraphBuilder& builder_;
    std::vector<Slot> slots_;
    /// This maps each name to the tensor that keeps it. Inputs and outputs have priority.
    std::map<std::string, int64_t> owners_;
    /// This holds the answer of isOne() for each size that has been forked on.
    std::map<std::string, std::optional<bool>> ones_;
    Scope* outer_ = nullptr;
    Subgraph* side_ = nullptr;
};

/// Lowers another subgraph into `builder`, and returns its outputs. The inputs and outputs are in their stored() form.
Vars callSubgraph(Model& model, int64_t subgraph, GraphBuilder& builder, const Vars& inputs);

/// Returns the scales and zero points of a quantized tensor, as constants of the scope's graph.
TensorQuantParams quantParamsOf(Scope& scope, int64_t tensor);

/// Returns whether the tensor has one scale and zero point, and at most 16 bits, so that float32 keeps its values
/// distinct.
bool isQuantizedPerTensor(const wire::Tensor& tensor);
/// Returns whether both tensors are quantized per tensor, with the same type, scale and zero point.
bool haveSameQuantParams(const wire::Tensor& a, const wire::Tensor& b);

}  // namespace minnow::impl::tflite
