#pragma once

#include <set>

#include "converter/flat_tables.hpp"
#include "converter/lowering/quantization.hpp"
#include "converter/options.hpp"
#include "converter/problems.hpp"
#include "converter/tflite/variables.hpp"
#include "tflite_generated.h"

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
};

/// Lowers one subgraph, and knows the value of each of its tensors.
///
/// An op on quantized tensors is its float form, between a Dequantize and a Quantize; backends find the integers there.
/// A complex tensor is two real ones, its `part`s.
class Scope {
public:
    Scope(Model& model, int64_t subgraph, GraphBuilder& builder);

    Model& model() const { return model_; }
    GraphBuilder& builder() const { return builder_; }
    const wire::Subgraph& graph() const { return graph_; }
    const wire::Tensor& tensor(int64_t index) const { return entryOf(graph_.tensors(), index, "tensor"); }
    /// The tensor's own, with its number if it has none or another has the same.
    std::string nameOf(int64_t index) const;

    void lower(const Vars& inputs);
    /// Marks a tensor as one whose cause is among the problems.
    void spoil(int64_t index) { slotOf(index).isSpoiled = true; }

    bool isDefined(int64_t index) { return slotOf(index).parts[0].has_value(); }
    /// In the tensor's own type, but that 16-bit floats are float32.
    Var stored(int64_t index, size_t part = 0);
    /// The floats that it stands for, if it is quantized.
    Var real(int64_t index, size_t part = 0);
    /// Takes it in either form.
    void define(int64_t index, Var value, size_t part = 0);

    /// The variable that a tensor is the handle of.
    std::string& variableOf(int64_t index) { return slotOf(index).variable; }

private:
    struct Slot {
        std::array<std::optional<Var>, 2> parts;
        std::optional<Var> real;
        std::string variable;
        bool isSpoiled = false;
    };

    Slot& slotOf(int64_t index);
    Scaling scalingOf(int64_t index);
    void readAsSigned(int64_t index);
    void lowerOperator(const wire::Operator& op, const std::string& kind);

    Model& model_;
    const wire::Subgraph& graph_;
    GraphBuilder& builder_;
    std::vector<Slot> slots_;
    std::map<std::string, int64_t> owners_;  ///< Of each name. Inputs and outputs come first.
};

/// Those that it calls, such as the branches of an IF, or the condition and body of a WHILE.
Sizes subgraphsOf(const wire::Operator& op);

/// The outputs of another subgraph, lowered into `builder`. Both they and the inputs are as stored.
Vars callSubgraph(Model& model, int64_t subgraph, GraphBuilder& builder, const Vars& inputs);

}  // namespace minnow::impl::tflite
