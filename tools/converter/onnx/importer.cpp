#include "converter/onnx/importer.hpp"

#include <algorithm>
#include <cctype>

#include "converter/inputs.hpp"
#include "converter/onnx/defaults.hpp"
#include "converter/onnx/scope.hpp"
#include "converter/onnx/small_types.hpp"
#include "core/tensor/size_names.hpp"

namespace minnow::impl::onnx {
namespace {

/// Assigns symbols to the dynamic sizes of the inputs. Each size gets a symbol of its own, unless `ties` maps it to
/// another.
class SizeSymbols {
public:
    explicit SizeSymbols(std::map<std::string, std::string> ties = {}) : ties_(std::move(ties)) {}

    /// Returns the size of an input's axis. Exporters write "?" or "None" for unrelated sizes, so those count as
    /// unnamed.
    Dim operator()(const TensorShapeProto::Dimension& dim, std::string_view input, int axis) {
        if (dim.dimValue.value_or(-1) >= 0) return *dim.dimValue;
        std::string name(dim.dimParam);
        const bool isName =
            !name.empty() && name != "None" && name != "unk" && std::isalpha(static_cast<unsigned char>(name[0])) != 0;
        if (!isName) return unnamedSize(std::string(input), axis);
        std::ranges::replace_if(name, [](char letter) { return letter == '?' || letter == '#'; }, '_');
        const std::string own = namesakeSymbol(name, counts_[name]++);
        return Dim::symbol(ties_.contains(own) ? ties_[own] : own);
    }

private:
    std::map<std::string, std::string> ties_;
    std::map<std::string, size_t> counts_;
};

Shape shapeOf(const ValueInfoProto& input, const Options& options, SizeSymbols& symbols) {
    if (!input.type.tensorType) unsupported("only tensors are supported");
    const TypeProto::Tensor& tensor = *input.type.tensorType;
    if (!tensor.shape) {
        const auto given = options.shapes.find(std::string(input.name));
        if (given == options.shapes.end())
            unsupported("its rank is not given, so it needs --shape (in Python, `shapes`)");
        return toShape(given->second);
    }
    Shape shape;
    for (const auto& dim : tensor.shape->dim) shape.push_back(symbols(dim, input.name, static_cast<int>(shape.size())));
    return shape;
}

void defineInputs(const GraphProto& graph, const Options& options, SizeSymbols symbols, Scope& scope) {
    Names initialized;
    for (const TensorProto& tensor : graph.initializer) initialized.insert(tensor.name);
    for (const SparseTensorProto& tensor : graph.sparseInitializer) initialized.insert(tensor.values->name);
    std::vector<DeclaredInput> inputs;
    std::vector<const ValueInfoProto*> sources;
    for (const ValueInfoProto& input : graph.input) {
        if (initialized.contains(input.name)) continue;
        about(formatted("input \"{}\"", input.name), [&] {
            const Shape shape = shapeOf(input, options, symbols);
            inputs.push_back({std::string(input.name), {toDataType(input.type.tensorType->elemType), shape}});
            sources.push_back(&input);
        });
    }
    const Vars values = addInputs(scope.builder(), inputs, options);
    for (size_t i = 0; i < inputs.size(); ++i)
        scope.define(sources[i]->name, {values[i], findSmallType(sources[i]->type.tensorType->elemType)});
}

/// Checks the limits on nodes and nesting before any lowering, since a few functions that call each other can expand to
/// any number of nodes.
class NodeCounter {
public:
    NodeCounter(const ModelState& model, const ModelLimits& limits) : model_(model), limits_(limits) {}

    int64_t count(const std::vector<NodeProto>& nodes, int depth) {
        if (!nodes.empty()) limits_.expect(&ModelLimits::nesting, depth);
        int64_t total = 0;
        for (const NodeProto& node : nodes) {
            const auto called = model_.functions.find({node.domain, node.opType, node.overload});
            if (called != model_.functions.end() && !counts_.contains(called->second))
                counts_.emplace(called->second, count(called->second->node, depth + 1));
            limits_.expect(&ModelLimits::nodes,
                           total += 1 + (called == model_.functions.end() ? 0 : counts_[called->second]));
            for (const AttributeProto& attribute : node.attribute)
                limits_.expect(&ModelLimits::nodes, total += count(attribute.g->node, depth + 1));
        }
        return total;
    }

private:
    const ModelState& model_;
    const ModelLimits& limits_;
    std::map<const FunctionProto*, int64_t> counts_;
};

/// Casts each output that is declared as fp16 or bf16 back to that type, since the graph computes it in float32.
Items withDeclaredTypes(const GraphProto& graph, Items outputs) {
    for (int i = 0; i < std::ssize(graph.output); ++i) {
        about(formatted("output \"{}\"", graph.output[i].name), [&] {
            const Var value = outputs[i].tensor();
            const int32_t declared = graph.output[i].type.tensorType->elemType;
            if (declared != 0 && isFloat(value.type()) && isHalfPrecision(toDataType(declared)))
                outputs[i] = cast(value, toDataType(declared));
        });
    }
    return outputs;
}

Graph lowerModel(const ModelProto& proto, const Bytes& file, const std::filesystem::path& path, const Options& options,
                 SizeSymbols symbols, const Names& defaults = {}) {
    GraphBuilder builder(GraphBuilder::Weights::KeepQuantized, options.limits);
    builder.addFile(file.size);
    ModelState model{{file, {path, options.output, &builder}}, options.allowCustomOps};
    model.defaults = defaults;
    for (const FunctionProto& function : proto.functions)
        model.functions[{function.domain, function.name, function.overload}] = &function;

    NodeCounter(model, options.limits).count(proto.graph->node, 0);
    Scope scope(model, builder, defaultOpset(proto.opsetImport, 0));
    const GraphProto& graph = *proto.graph;
    defineInputs(graph, options, std::move(symbols), scope);
    try {
        const Items outputs =
            scope.lower(graph, {}, [&](Scope& /*last*/, const Items& own) { return withDeclaredTypes(graph, own); });
        for (int i = 0; i < std::ssize(graph.output); ++i)
            builder.output(std::string(graph.output[i].name), outputs[i].tensor().id());
    } catch (const Poisoned&) {  // NOLINT(bugprone-empty-catch): its cause is among the problems
    }
    expectNone(model.problems);
    return builder.finish();
}

/// Returns the map that gives all input sizes of one name the same symbol. It is empty if no name repeats.
std::map<std::string, std::string> tiesByName(const GraphProto& graph) {
    std::map<std::string, std::string> ties;
    SizeSymbols symbols;
    for (const ValueInfoProto& input : graph.input) {
        for (const auto& dim : input.type.tensorType->shape->dim) {
            const Dim size = symbols(dim, input.name, 0);
            if (const std::string* own = size.symbolName(); own && *own != asDeclared(*own))
                ties[*own] = asDeclared(*own);
        }
    }
    return ties;
}

}  // namespace

Graph importModel(const Bytes& file, const std::filesystem::path& path, const Options& options) {
    ModelProto proto;
    if (!parseProto(file.text(), proto, options.limits) || !proto.graph)
        invalid("it is not an ONNX model, or it is cut off or damaged");
    if (proto.opsetImport.empty()) invalid("it names no opset, so it may be cut off");
    for (const auto& opset : proto.opsetImport) {
        if (opset.domain == "minnow" && opset.version != 1)
            unsupported("the domain minnow has only version 1, not {}", opset.version);
    }
    sortNodes(proto);
    // Where a size's name repeats, a first lowering with separate symbols shows which of those sizes the graph
    // combines. Its shape expressions grow with the number of symbols, so it is skipped if there are too many.
    constexpr size_t kMaxRepeatedSizes = 1024;
    std::map<std::string, std::string> ties = tiesByName(*proto.graph);
    try {
        if (!ties.empty() && ties.size() <= kMaxRepeatedSizes)
            ties = unifySizes(lowerModel(proto, file, path, options, SizeSymbols()));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the model needs its names, or fails again below
    }
    const auto lower = [&](const Names& kept) {
        return lowerModel(proto, file, path, options, SizeSymbols(ties), kept);
    };
    Graph result = withDefaults(proto, lower({}), lower);
    for (const auto& entry : proto.metadataProps) result.metadata[std::string(entry.key)] = entry.value;
    return result;
}

}  // namespace minnow::impl::onnx
