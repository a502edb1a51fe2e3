#pragma once

#include <set>

#include "converter/flat_tables.hpp"
#include "converter/lowering/quantization.hpp"
#include "converter/options.hpp"
#include "converter/problems.hpp"
#include "converter/tflite/variables.hpp"
#include "tflite_generated.h"

// The walk over a subgraph's operators, which hands each to its lowering in ops/.

namespace minnow::impl::tflite {

/// What all subgraphs of a model share.
struct Model {
    const wire::Model& root;
    std::string_view file;
    const Options& options;
    Variables variables;
    Problems problems{};
    Sizes open{};                  ///< The subgraphs that are being lowered.
    std::set<int64_t> searched{};  ///< Those whose unknown ops are among the problems.
    int64_t forkedNodes = 0;       ///< The operators that have been lowered again for a SizeFork.
};

/// A lowering throws this if the rank of its result depends on whether a dynamic size is 1. Every value has one rank,
/// so the rest of the subgraph is then lowered once for each answer, inside an If.
struct SizeFork {
    std::string size;
    Var isOne;
};

/// Lowers one subgraph, and knows the value of each of its tensors.
///
/// An op on quantized tensors is its float form, between a Dequantize and a Quantize; backends find the integers there.
class Scope {
public:
    Scope(Model& model, int64_t subgraph, GraphBuilder& builder);

    Model& model() const { return model_; }
    GraphBuilder& builder() const { return builder_; }
    const wire::Subgraph& graph() const { return graph_; }
    const wire::Tensor& tensor(int64_t index) const { return entryOf(graph_.tensors(), index, "tensor"); }
    /// The tensor's own, with its number if it has none or another has the same.
    std::string nameOf(int64_t index) const;

    /// Returns the outputs, as stored. Those of the model itself have their declared types.
    Vars lower(const Vars& inputs);
    /// Marks a tensor as one whose cause is among the problems.
    void spoil(int64_t index) { slotOf(index).isSpoiled = true; }

    /// Returns the elements that the file holds for a tensor.
    Tensor data(int64_t index) const;
    /// Returns the tensor's value in its computedType().
    Var stored(int64_t index);
    /// Returns the same, or the floats that it stands for if it is quantized.
    Var real(int64_t index);
    /// Sets the tensor's value, which may be in either form.
    void define(int64_t index, Var value);
    /// Whether an axis of x has the size 1. It may throw a SizeFork, and returns nothing where no fork is possible.
    std::optional<bool> isOne(Var x, int64_t axis) const;

private:
    struct Slot {
        std::optional<Var> stored;
        std::optional<Var> real;
        bool isSpoiled = false;
    };

    /// The scope of one side of a fork.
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
    std::map<std::string, int64_t> owners_;            ///< Of each name. Inputs and outputs come first.
    std::map<std::string, std::optional<bool>> ones_;  ///< What isOne() answers for each size that has had its fork.
    Scope* outer_ = nullptr;
    Subgraph* side_ = nullptr;
};

/// The outputs of another subgraph, lowered into `builder`. Both they and the inputs are as stored.
Vars callSubgraph(Model& model, int64_t subgraph, GraphBuilder& builder, const Vars& inputs);

}  // namespace minnow::impl::tflite
