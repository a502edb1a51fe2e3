#include "converter/onnx/scope.hpp"

#include <algorithm>
#include <unordered_set>

#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/tensors.hpp"
#include "onnx.pb.h"

namespace minnow::impl::onnx {
namespace {

const Lowering* findLowering(const NodeProto& node) {
    if (!node.domain().empty() && node.domain() != "ai.onnx") return nullptr;
    for (const auto table : {elementwiseOps, movementOps, reductionOps, networkOps, controlOps}) {
        const auto found = std::ranges::find(table(), node.op_type(), &Lowering::op);
        if (found != table().end()) return &*found;
    }
    return nullptr;
}

/// A nameless node takes its first output's name.
std::string nameOf(const NodeProto& node) {
    return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

std::string describe(const NodeProto& node) {
    return formatted("node \"{}\" ({}{}{})", nameOf(node), node.domain(), node.domain().empty() ? "" : ".",
                     node.op_type());
}

/// For a node that is never lowered: the ops in its graphs must be reported all the same.
void listUnknownOpsInside(const NodeProto& node, std::vector<std::string>& problems) {
    for (const AttributeProto& attribute : node.attribute()) {
        for (const NodeProto& inner : attribute.g().node()) {
            const std::string problem = describe(inner) + ": the op is not supported";
            if (!findLowering(inner) && std::ranges::count(problems, problem) == 0) problems.push_back(problem);
            listUnknownOpsInside(inner, problems);
        }
    }
}

}  // namespace

Var Scope::find(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) {
        const std::optional<Var>& value = found->second;
        if (!value) throw Spoiled{};
        return *value;
    }
    if (!parent_) invalid("nothing before it defines \"{}\"", name);
    const Var outer = parent_->find(name);
    return &outer.builder() == &builder_ ? outer : Var(builder_, builder_.constant(outer.constant()));
}

Vars Scope::lower(const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializer()) {
        Tensor value =
            about(formatted("initializer \"{}\"", tensor.name()), [&] { return toTensor(tensor, model_.folder); });
        define(tensor.name(), {builder_, builder_.constant(std::move(value))});
    }
    for (const NodeProto& node : graph.node()) {
        try {
            lowerNode(node);
            continue;
        } catch (const Error& error) {
            // The builder names a node itself.
            const std::string_view message = error.what();
            model_.problems.push_back(message.starts_with("node \"") ? std::string(message)
                                                                     : formatted("{}: {}", describe(node), message));
            if (error.fault() != Fault::Unsupported) model_.fault = error.fault();
        } catch (const Spoiled&) {  // NOLINT(bugprone-empty-catch): its cause is among the problems
        }
        listUnknownOpsInside(node, model_.problems);
        for (const std::string& output : node.output()) values_.insert_or_assign(output, std::nullopt);
    }
    Vars outputs;
    for (const ValueInfoProto& output : graph.output()) {
        outputs.push_back(about(formatted("output \"{}\"", output.name()), [&] { return find(output.name()); }));
    }
    return outputs;
}

void Scope::lowerNode(const NodeProto& node) {
    const Lowering* lowering = findLowering(node);
    if (!lowering) unsupported("the op is not supported");
    builder_.setNames({nameOf(node)});
    SourceNode source(node, *this);
    const Results results = lowering->lower(source);
    source.checkAllAsked();
    for (int i = 0; i < node.output_size(); ++i) {
        if (!source.wantsOutput(i)) continue;
        if (i >= std::ssize(results)) unsupported("output {} is not supported", i);
        define(node.output(i), results[i]);
    }
}

void collectFreeNames(const GraphProto& graph, std::vector<std::string>& names) {
    std::unordered_set<std::string> own{""};
    for (const ValueInfoProto& input : graph.input()) own.insert(input.name());
    for (const TensorProto& tensor : graph.initializer()) own.insert(tensor.name());
    std::vector<std::string> used;
    for (const NodeProto& node : graph.node()) {
        own.insert(node.output().begin(), node.output().end());
        used.insert(used.end(), node.input().begin(), node.input().end());
        for (const AttributeProto& attribute : node.attribute()) collectFreeNames(attribute.g(), used);
    }
    for (const ValueInfoProto& output : graph.output()) used.push_back(output.name());
    for (const std::string& name : used) {
        if (!own.contains(name) && std::ranges::count(names, name) == 0) names.push_back(name);
    }
}

}  // namespace minnow::impl::onnx
