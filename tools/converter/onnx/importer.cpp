#include "converter/onnx/importer.hpp"

#include <algorithm>
#include <cctype>

#include "converter/inputs.hpp"
#include "converter/onnx/defaults.hpp"
#include "converter/onnx/node_order.hpp"
#include "converter/onnx/scope.hpp"
#include "converter/onnx/small_types.hpp"
#include "converter/onnx/tensors.hpp"
#include "converter/size_ties.hpp"
#include "core/tensor/size_names.hpp"
#include "onnx.pb.h"

namespace minnow::impl::onnx {
namespace {

ModelProto parse(const Bytes& file) {
    const std::string_view text = file.text();
    ModelProto model;
    if (file.size > INT32_MAX || !model.ParseFromArray(text.data(), static_cast<int>(file.size)) ||
        !model.has_graph()) {
        invalid("it is not an ONNX model, or it is cut off or damaged");
    }
    return model;
}

/// Gives the dynamic sizes of the inputs their symbols: each one of its own, unless `ties` has another for it.
class SizeSymbols {
public:
    explicit SizeSymbols(std::map<std::string, std::string> ties = {}) : ties_(std::move(ties)) {}

    /// Exporters write "?" or "None" for sizes that have nothing to do with each other.
    Dim operator()(const TensorShapeProto::Dimension& dim, const std::string& input, int axis) {
        if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
        std::string name = dim.dim_param();
        const bool isName =
            !name.empty() && name != "None" && name != "unk" && std::isalpha(static_cast<unsigned char>(name[0])) != 0;
        if (!isName) return unnamedSize(input, axis);
        std::ranges::replace_if(name, [](char letter) { return letter == '?' || letter == '#'; }, '_');
        const std::string own = namesakeSymbol(name, counts_[name]++);
        return Dim::symbol(ties_.contains(own) ? ties_[own] : own);
    }

private:
    std::map<std::string, std::string> ties_;
    std::map<std::string, size_t> counts_;
};

Shape shapeOf(const ValueInfoProto& input, const Options& options, SizeSymbols& symbols) {
    if (!input.type().has_tensor_type()) unsupported("only tensors are supported");
    const TypeProto::Tensor& tensor = input.type().tensor_type();
    if (!tensor.has_shape()) {
        if (!options.shapes.contains(input.name()))
            unsupported("its rank is not given, so it needs --shape (in Python, `shapes`)");
        return toShape(options.shapes.at(input.name()));
    }
    Shape shape;
    for (const auto& dim : tensor.shape().dim())
        shape.push_back(symbols(dim, input.name(), static_cast<int>(shape.size())));
    return shape;
}

void defineInputs(const GraphProto& graph, const Options& options, SizeSymbols symbols, Scope& scope) {
    std::set<std::string> initialized;
    for (const TensorProto& tensor : graph.initializer()) initialized.insert(tensor.name());
    for (const SparseTensorProto& tensor : graph.sparse_initializer()) initialized.insert(tensor.values().name());
    std::vector<DeclaredInput> inputs;
    std::vector<const SmallType*> smallTypes;
    for (const ValueInfoProto& input : graph.input()) {
        if (initialized.contains(input.name())) continue;
        about(formatted("input \"{}\"", input.name()), [&] {
            const Shape shape = shapeOf(input, options, symbols);
            inputs.push_back({input.name(), {toDataType(input.type().tensor_type().elem_type()), shape}});
            smallTypes.push_back(findSmallType(input.type().tensor_type().elem_type()));
        });
    }
    const Vars values = addInputs(scope.builder(), inputs, options);
    for (size_t i = 0; i < inputs.size(); ++i) scope.define(inputs[i].name, {values[i], smallTypes[i]});
}

/// Checks the limits before any work is done: a few functions that call each other can stand for any number of nodes.
class NodeCounter {
public:
    NodeCounter(const ModelState& model, const ModelLimits& limits) : model_(model), limits_(limits) {}

    int64_t count(const google::protobuf::RepeatedPtrField<NodeProto>& nodes, int depth) {
        if (!nodes.empty()) limits_.expect(&ModelLimits::nesting, depth);
        int64_t total = 0;
        for (const NodeProto& node : nodes) {
            const auto called = model_.functions.find({node.domain(), node.op_type(), node.overload()});
            if (called != model_.functions.end() && !counts_.contains(called->second))
                counts_.emplace(called->second, count(called->second->node(), depth + 1));
            limits_.expect(&ModelLimits::nodes,
                           total += 1 + (called == model_.functions.end() ? 0 : counts_[called->second]));
            for (const AttributeProto& attribute : node.attribute())
                limits_.expect(&ModelLimits::nodes, total += count(attribute.g().node(), depth + 1));
        }
        return total;
    }

private:
    const ModelState& model_;
    const ModelLimits& limits_;
    std::map<const FunctionProto*, int64_t> counts_;
};

/// 16-bit floats are computed as float32, so such an output is rounded again.
Items withDeclaredTypes(const GraphProto& graph, Items outputs) {
    for (int i = 0; i < graph.output_size(); ++i) {
        about(formatted("output \"{}\"", graph.output(i).name()), [&] {
            const Var value = outputs[i].tensor();
            const int32_t declared = graph.output(i).type().tensor_type().elem_type();
            if (declared != 0 && isFloat(value.type()) && isShortFloat(toDataType(declared)))
                outputs[i] = cast(value, toDataType(declared));
        });
    }
    return outputs;
}

Graph lowerModel(const ModelProto& proto, size_t fileBytes, const std::filesystem::path& path, const Options& options,
                 SizeSymbols symbols, const Names& defaults = {}) {
    GraphBuilder builder(GraphBuilder::Weights::KeepQuantized, options.limits);
    builder.addFile(fileBytes);
    ModelState model{{path, options.output, &builder}, options.allowCustomOps};
    model.defaults = defaults;
    for (const FunctionProto& function : proto.functions()) {
        model.functions[{function.domain(), function.name(), function.overload()}] = &function;
    }

    NodeCounter(model, options.limits).count(proto.graph().node(), 0);
    Scope scope(model, builder, defaultOpset(proto.opset_import(), 0));
    const GraphProto& graph = proto.graph();
    defineInputs(graph, options, std::move(symbols), scope);
    try {
        const Items outputs =
            scope.lower(graph, {}, [&](Scope& /*last*/, const Items& own) { return withDeclaredTypes(graph, own); });
        for (int i = 0; i < graph.output_size(); ++i) builder.output(graph.output(i).name(), outputs[i].tensor().id());
    } catch (const Spoiled&) {  // NOLINT(bugprone-empty-catch): its cause is among the problems
    }
    expectNone(model.problems);
    return builder.finish();
}

/// Returns the symbols that tie all sizes of one name, or none if no name repeats.
std::map<std::string, std::string> tiesByName(const GraphProto& graph) {
    std::map<std::string, std::string> ties;
    SizeSymbols symbols;
    for (const ValueInfoProto& input : graph.input()) {
        for (const auto& dim : input.type().tensor_type().shape().dim()) {
            const Dim size = symbols(dim, input.name(), 0);
            if (const std::string* own = size.symbolName(); own && *own != asDeclared(*own))
                ties[*own] = asDeclared(*own);
        }
    }
    return ties;
}

}  // namespace

Graph importModel(const Bytes& file, const std::filesystem::path& path, const Options& options) {
    ModelProto proto = parse(file);
    if (proto.opset_import().empty()) invalid("it names no opset, so it may be cut off");
    for (const auto& opset : proto.opset_import()) {
        if (opset.domain() == "minnow" && opset.version() != 1)
            unsupported("the domain minnow has only version 1, not {}", opset.version());
    }
    sortNodes(proto);
    // Where a name repeats, a first lowering shows which of its sizes meet. Its expressions grow with their number.
    constexpr size_t kMostNamesakes = 1024;
    std::map<std::string, std::string> ties = tiesByName(proto.graph());
    try {
        if (!ties.empty() && ties.size() <= kMostNamesakes)
            ties = tieSizes(lowerModel(proto, file.size, path, options, SizeSymbols()));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the model needs its names, or fails again below
    }
    const auto lower = [&](const Names& kept) {
        return lowerModel(proto, file.size, path, options, SizeSymbols(ties), kept);
    };
    Graph result = withDefaults(proto, lower({}), lower);
    for (const auto& entry : proto.metadata_props()) result.metadata[entry.key()] = entry.value();
    return result;
}

}  // namespace minnow::impl::onnx
