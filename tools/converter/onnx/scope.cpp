#include "converter/onnx/scope.hpp"

#include <algorithm>
#include <utility>

#include "converter/onnx/defaults.hpp"
#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/small_types.hpp"

namespace minnow::impl::onnx {
namespace {

const Lowering* findLowering(const NodeProto& node) {
    const std::string op = qualifiedOp(node);
    for (const Lowerings* table : kOpFamilies) {
        const auto found = std::ranges::find(*table, op, &Lowering::op);
        if (found != table->end()) return &*found;
    }
    return nullptr;
}

/// Replaces each attribute that refers to one of the enclosing function's with the value in `given`, and drops it if
/// there is none.
void resolveAttributes(GraphProto& graph, const std::map<std::string_view, const AttributeProto*>& given) {
    for (NodeProto& node : graph.node) {
        for (AttributeProto& attribute : std::exchange(node.attribute, {})) {
            if (attribute.g) resolveAttributes(attribute.g.edit(), given);
            const std::string_view reference = attribute.refAttrName;
            if (!reference.empty() && !given.contains(reference)) continue;
            node.attribute.emplace_back(reference.empty() ? attribute : *given.at(reference)).name = attribute.name;
        }
    }
}

}  // namespace

Scope::Scope(const Scope& parent, Subgraph& graph)
    : model_(parent.model_),
      builder_(graph.builder()),
      opset_(parent.opset_),
      parent_(&parent),
      graph_(&graph),
      prefix_(parent.prefix_),
      depth_(parent.depth_ + 1),
      ending_(Ending::Elsewhere),
      ownsBuilder_(&builder_ != &parent.builder_),
      ones_(parent.ones_) {}

void Scope::define(std::string_view name, Item item) {
    for (Var& part : item.parts) {
        if (isHalfPrecision(part.type())) part = cast(part, DataType::Float32);
    }
    items_.insert_or_assign(name, std::move(item));
}

Item Scope::find(std::string_view name) const {
    if (name.empty()) return {};
    if (const auto found = items_.find(name); found != items_.end()) {
        if (!found->second) throw Poisoned{};
        return *found->second;
    }
    if (!parent_) invalid("nothing before it defines \"{}\"", name);
    Item item = parent_->find(name);
    item.parts = (*graph_)(item.parts);
    return item;
}

const ValueInfoProto* Scope::declaration(std::string_view name) const {
    if (const auto found = declarations_.find(name); found != declarations_.end()) return found->second;
    return parent_ ? parent_->declaration(name) : nullptr;
}

Items Scope::lower(const GraphProto& graph, const Items& arguments, const Continuation& continuation) {
    builder_.limits().expect(&ModelLimits::nesting, depth_);
    if (std::ssize(arguments) > std::ssize(graph.input))
        invalid("its graph takes {} inputs, not {}", std::ssize(graph.input), arguments.size());
    for (const auto* infos : {&graph.valueInfo, &graph.output}) {
        for (const ValueInfoProto& info : *infos) declarations_[info.name] = &info;
    }
    defineInitializers(graph);
    for (int i = 0; i < std::ssize(arguments); ++i) define(graph.input[i].name, arguments[i]);
    return lowerFrom(graph, 0, continuation);
}

void Scope::defineInitializers(const GraphProto& graph) {
    const auto defineOne = [&](const TensorProto& values, const auto& read) {
        Tensor tensor = about(formatted("initializer \"{}\"", values.name), read);
        builder_.setNames({std::string(values.name)});
        const bool staysInput = !parent_ && model_.defaults.erase(values.name) > 0;
        const Var value = staysInput ? addDefault(builder_, graph, std::string(values.name), std::move(tensor))
                                     : Var(builder_, builder_.constant(std::move(tensor)));
        define(values.name, {value, findSmallType(values.dataType)});
    };
    for (const TensorProto& dense : graph.initializer) defineOne(dense, [&] { return toTensor(dense, model_.files); });
    for (const SparseTensorProto& sparse : graph.sparseInitializer)
        defineOne(*sparse.values, [&] { return toTensor(sparse, model_.files, builder_); });
}

Items Scope::lowerFrom(const GraphProto& graph, int first, const Continuation& continuation) {
    for (int i = first; i < std::ssize(graph.node); ++i) {
        const NodeProto& node = graph.node[i];
        source_ = &graph;
        const auto rest = [&](Scope& scope, const Items& results) {
            scope.defineOutputs(node, results);
            return scope.lowerFrom(graph, i + 1, continuation);
        };
        const auto withRest = [&](const GraphProto* arm) {
            return [&, arm](Scope& scope) { return scope.lower(*arm, {}, rest); };
        };
        try {
            try {
                defineOutputs(node, lowerNode(node));
                continue;
            } catch (const Fork& fork) {
                constexpr int kMaxForks = 64;
                if (++model_.forks > kMaxForks) throw RanksDiffer();
                return branch(fork.condition, withRest(fork.yes), withRest(fork.no),
                              ending_ == Ending::Model ? Ending::Model : Ending::Branch);
            } catch (const SizeFork& fork) {
                if (!ownsBuilder_) throw;  // The enclosing graph forks instead, since its remaining nodes need it too.
                return forkOnSize(fork, graph, i, continuation);
            }
        } catch (const RanksDiffer& error) {
            if (parent_) throw;  // The ranks may become equal again in the enclosing graph.
            report(node, error);
        } catch (const Error& error) {
            report(node, error);
        } catch (const Poisoned&) {  // NOLINT(bugprone-empty-catch): its cause is among the problems
        }
        reportUnknownOpsInside(node);
        for (const std::string_view output : node.output) items_.insert_or_assign(output, std::nullopt);
    }
    Items outputs;
    for (const ValueInfoProto& output : graph.output)
        outputs.push_back(about(formatted("output \"{}\"", output.name), [&] { return find(output.name); }));
    return continuation ? continuation(*this, outputs) : outputs;
}

Items Scope::lowerNode(const NodeProto& node) {
    builder_.setNames({nameOf(node)});
    const Lowering* lowering = findLowering(node);
    if (const FunctionProto* function = findFunction(node)) return inlineFunction(node, *function);
    if (!lowering && !model_.allowCustomOps) unsupported("the op is not supported");
    SourceNode source(node, *this);
    Items results = lowering ? lowering->lower(source) : keepAsCustom(source);
    source.checkAllAsked();
    // An op on a small type either names its result's type, or only moves elements, so that its result has that type
    // too.
    const bool namesType =
        node.opType.starts_with("Cast") || node.opType.ends_with("Linear") || node.opType.starts_with("QLinear");
    if (const Item first = source.item(0); first.smallType && !namesType) {
        for (Item& result : results) {
            if (result.kind == first.kind && result.tensor().type() == first.tensor().type())
                result.smallType = first.smallType;
        }
    }
    return results;
}

Items Scope::inlineFunction(const NodeProto& call, const FunctionProto& function) const {
    GraphProto graph{.node = function.node};
    for (const std::string_view name : function.output) graph.output.push_back({name});
    Items arguments;
    for (const std::string_view name : function.input) {
        arguments.push_back(arguments.size() < call.input.size() ? find(call.input[arguments.size()]) : Item());
        graph.input.push_back({name});
    }
    std::map<std::string_view, const AttributeProto*> given;
    for (const auto* attributes : {&function.attributeProto, &call.attribute}) {
        for (const AttributeProto& attribute : *attributes) given[attribute.name] = &attribute;
    }
    resolveAttributes(graph, given);

    Scope scope(model_, builder_, defaultOpset(function.opsetImport, opset_));
    scope.prefix_ = nameOf(call) + "/";
    scope.depth_ = depth_ + 1;
    scope.ending_ = Ending::Elsewhere;
    scope.ownsBuilder_ = false;
    scope.ones_ = ones_;
    return scope.lower(graph, arguments);
}

void Scope::defineOutputs(const NodeProto& node, const Items& results) {
    for (int i = 0; i < std::ssize(node.output); ++i) {
        if (node.output[i].empty()) continue;
        if (i >= std::ssize(results)) unsupported("output {} is not supported", i);
        define(node.output[i], results[i]);
        if (results[i].kind != Item::Kind::Tensor) continue;
        const Var value = find(node.output[i]).tensor();
        value.builder().name(std::string(node.output[i]), value.id());
    }
}

void Scope::report(const NodeProto& node, const Error& error) const {
    converter::report(model_.problems, nameOf(node), qualifiedOp(node), error);
}

/// Reports the unsupported ops in the subgraphs of a node that failed, which lowering may not have reached.
void Scope::reportUnknownOpsInside(const NodeProto& node) const {
    for (const AttributeProto& attribute : node.attribute) {
        for (const NodeProto& inner : attribute.g->node) {
            if (!findLowering(inner) && !findFunction(inner) && !model_.allowCustomOps)
                report(inner, Error(Fault::Unsupported, "the op is not supported"));
            reportUnknownOpsInside(inner);
        }
    }
}

const FunctionProto* Scope::findFunction(const NodeProto& node) const {
    const auto found = model_.functions.find({node.domain, node.opType, node.overload});
    return found == model_.functions.end() ? nullptr : found->second;
}

/// Returns the node's name for messages and profiles. A nameless node takes the name of its first output.
std::string Scope::nameOf(const NodeProto& node) const {
    return prefix_ + std::string(node.name.empty() && !node.output.empty() ? node.output[0] : node.name);
}

}  // namespace minnow::impl::onnx
