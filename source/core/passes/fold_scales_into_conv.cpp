#include <algorithm>
#include <cmath>

#include "core/ops/window.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {
namespace {

/// Follows one Conv through the Muls and Adds of per-channel constants after it.
class Chain {
public:
    Chain(Graph& graph, Node& conv)
        : graph_(graph),
          conv_(conv),
          shape_(graph.resultOf(conv).shape),
          axis_(channelAxis(std::get<Conv>(conv.op).window)),
          scale_(shape_[axis_].number(), 1),
          bias_(scale_.size(), 0) {}

    /// Takes in `node`, which reads `value`, the end of the chain so far.
    bool extend(Node& node, ValueId value) {
        const bool scales = computes(node, Function::Mul);
        if (!scales && !computes(node, Function::Add)) return false;
        const Value& other = graph_.values[node.inputs[node.inputs[0] == value ? 1 : 0]];
        if (!isPerChannel(other)) return false;
        const std::vector<double> amounts = other.constant->reals();
        if (!std::ranges::all_of(amounts, [](double amount) { return std::isfinite(amount); })) return false;
        for (size_t c = 0; c < scale_.size(); ++c) {
            const double amount = amounts[c % amounts.size()];
            if (scales) scale_[c] *= amount;
            bias_[c] = scales ? bias_[c] * amount : bias_[c] + amount;
        }
        scaled_ = scaled_ || scales;
        nodes_.push_back(&node);
        return true;
    }

    /// Scales the weights, and turns the last node into the Add of the whole bias. The others are left dead.
    bool fold() {
        if (!scaled_) return false;
        const Constant weights = graph_.values[conv_.inputs[1]].constant;
        std::vector<double> values = weights->reals();
        for (size_t i = 0; i < values.size(); ++i) values[i] *= scale_[i / (values.size() / scale_.size())];
        conv_.inputs[1] = addConstant(weights->sizes(), values);

        Sizes sizes(shape_.size(), 1);
        sizes[axis_] = std::ssize(bias_);
        std::vector<std::string> names;
        for (const Node* node : nodes_) names.insert(names.end(), node->names.begin(), node->names.end());
        Node& last = *nodes_.back();
        last = {names, Elementwise{Function::Add}, {conv_.outputs[0], addConstant(sizes, bias_)}, last.outputs};
        return true;
    }

private:
    bool isPerChannel(const Value& value) const {
        if (!value.constant || value.shape.size() > shape_.size() || scale_.empty()) return false;
        const int64_t axis = axis_ - std::ssize(shape_) + std::ssize(value.shape);
        const int64_t count = value.constant->count();
        return count == 1 || (count == std::ssize(scale_) && axis >= 0 && value.shape[axis] == count);
    }

    ValueId addConstant(const Sizes& sizes, const std::vector<double>& values) {
        return graph_.addConstant(std::make_shared<const Tensor>(Tensor::ofReals(DataType::Float32, sizes, values)));
    }

    Graph& graph_;
    Node& conv_;
    Shape shape_;
    int64_t axis_;
    std::vector<double> scale_;
    std::vector<double> bias_;
    std::vector<Node*> nodes_;
    bool scaled_ = false;
};

}  // namespace

void foldScalesIntoConv(Graph& graph) {
    const Uses uses(graph);
    std::vector<ValueId> scaled;
    for (Node& conv : graph.nodes) {
        if (!isA<Conv>(conv.op)) continue;
        const Value& weights = graph.values[conv.inputs[1]];
        if (!weights.constant || weights.constant->packing() || weights.type != DataType::Float32) continue;
        if (!uses.isUsedOnce(conv.inputs[1])) continue;  // Each reader would get a copy of its own.
        Chain chain(graph, conv);
        for (ValueId value = conv.outputs[0]; uses.isUsedOnce(value);) {
            Node& next = graph.nodes[uses.consumers(value)[0]];
            if (!chain.extend(next, value)) break;
            value = next.outputs[0];
        }
        if (chain.fold()) scaled.push_back(conv.outputs[0]);
    }
    graph.dropNames(std::move(scaled));
}

}  // namespace minnow::impl
