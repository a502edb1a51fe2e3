#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/error.hpp"
#include "core/ops/shape_rules.hpp"
#include "core/tensor/limits.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl {

using ValueId = int32_t;
using NodeId = int32_t;
constexpr NodeId kNoNode = -1;

struct Value : Operand {
    Constant constant{};
    /// It follows from shapes and constants alone, so a resize computes it and no run does.
    bool isShapeArithmetic = false;
};

struct Node {
    /// The nodes of the source model that this one does the work of. There is at least one.
    std::vector<std::string> names;
    Op op;
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
};

struct Port {
    std::string name;
    ValueId value;
};

/// GPU programs that were compiled ahead, as bytes. See backend/gpu/profiles.hpp.
using Programs = std::map<std::string, Constant>;

/// The output that each such input takes after a run, by the input's name.
using StatePairs = std::map<std::string, std::string>;

/// An input that the app need not give.
struct Default {
    TensorType type;  ///< As it is declared.
    Constant value;
};

/// The nodes are in an order in which they can run. GraphBuilder makes one, and infers every value's type.
struct Graph {
    std::vector<Value> values;
    std::vector<Node> nodes;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    /// For a branch that can run at no size, and so has no nodes: the error that taking it gives.
    std::string failure{};
    /// Text that travels with the model, such as its labels. Nothing here reads it.
    std::map<std::string, std::string> metadata{};
    /// The source model's names for computed values. A pass that changes what a value holds drops its name.
    std::vector<Port> tensors{};
    Programs programs{};
    /// Those that it was built under, which hold for its sessions too. No file has them.
    ModelLimits limits{};
    /// By the input's name. Loading makes constants of those that no app gives, and takes them out of `inputs`.
    std::map<std::string, Default> defaults{};
    /// The state that the model itself keeps. Each of its inputs has a default, which is its first value.
    StatePairs states{};

    /// The inputs that the app must give. Those with defaults follow them, and the model's state comes last.
    std::span<const Port> requiredInputs() const;
    /// The outputs that the app sees. Those of the model's state follow them.
    std::span<const Port> visibleOutputs() const;

    ValueId addConstant(Constant tensor);
    /// For the result of a node that a pass adds.
    ValueId addValue(TensorType type);
    void dropNames(std::vector<ValueId> ids);
    std::vector<const Operand*> operandsOf(const Node& node) const { return operandsOf(node.inputs); }
    std::vector<const Operand*> operandsOf(const std::vector<ValueId>& ids) const;
    const Value& resultOf(const Node& node) const { return values[node.outputs[0]]; }
    bool isShapeArithmetic(const Node& node) const { return resultOf(node).isShapeArithmetic; }
};

/// Who writes and who reads each value.
class Uses {
public:
    explicit Uses(const Graph& graph);

    NodeId producer(ValueId value) const { return producers_[value]; }
    /// Once for each input that it is, in the graph's order.
    const std::vector<NodeId>& consumers(ValueId value) const { return consumers_[value]; }
    bool isOutput(ValueId value) const { return outputs_[value]; }
    bool isUsedOnce(ValueId value) const { return !isOutput(value) && consumers(value).size() == 1; }

private:
    std::vector<NodeId> producers_;
    std::vector<std::vector<NodeId>> consumers_;
    std::vector<bool> outputs_;
};

/// Such as: node "stage2/conv" (Conv)
std::string describe(const Node& node);

/// Runs `body`, and names the node in any Error that leaves it.
template <class Body>
auto about(const Node& node, Body body) {
    try {
        return body();
    } catch (const Error& error) {
        fail(error.fault(), "{}: {}", describe(node), error.what());
    }
}

/// Returns the types of the inputs of an If's branches or a Loop's body.
std::vector<TensorType> subgraphInputs(const Op& op, Operands inputs);
/// Returns the types of the outputs of an If or a Loop.
std::vector<TensorType> controlFlowTypes(const Op& op, Operands inputs);

/// inferTypes(), with an error that names the node and the shapes of its inputs.
std::vector<TensorType> inferTypes(const Node& node, Operands inputs);

/// Whether the node is an Elementwise of this function.
bool computes(const Node& node, Function function);

}  // namespace minnow::impl
