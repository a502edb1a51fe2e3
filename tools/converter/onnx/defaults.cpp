#include "converter/onnx/defaults.hpp"

#include <algorithm>

#include "converter/inputs.hpp"
#include "converter/onnx/small_types.hpp"
#include "converter/onnx/tensors.hpp"
#include "core/format/model_file.hpp"

namespace minnow::impl::onnx {
namespace {

/// A model with more defaults than this lists all its initializers as inputs, and they are mostly plain weights.
constexpr size_t kMaxDeliberateDefaults = 8;

/// Returns the initializers that are inputs too, by name. A sparse one is represented by its values.
std::map<std::string_view, const TensorProto*> candidatesIn(const GraphProto& graph) {
    Names inputs;
    for (const ValueInfoProto& input : graph.input) inputs.insert(input.name);
    std::map<std::string_view, const TensorProto*> candidates;
    const auto offer = [&](const TensorProto& tensor) {
        if (inputs.contains(tensor.name) && !findSmallType(tensor.dataType)) candidates[tensor.name] = &tensor;
    };
    for (const TensorProto& tensor : graph.initializer) offer(tensor);
    for (const SparseTensorProto& tensor : graph.sparseInitializer) offer(*tensor.values);
    return candidates;
}

/// Returns whether the graphs' outputs have the same types, and the same sizes wherever `plain` fixes them.
bool agrees(const Graph& loaded, const Graph& plain) {
    return std::ranges::equal(loaded.outputs, plain.outputs, [&](const Port& a, const Port& b) {
        const auto fits = [](const Dim& size, const Dim& wanted) { return !wanted.isNumber() || size == wanted; };
        return loaded.values[a.value].type == plain.values[b.value].type &&
               std::ranges::equal(loaded.values[a.value].shape, plain.values[b.value].shape, fits);
    });
}

/// Lists the work of a run: each node's op or function, and the bit widths of the quantized weights that it reads.
void listWork(const Graph& graph, std::multiset<std::string>& work) {
    for (const Node& node : graph.nodes) {
        for (const auto& body : subgraphsOf(node.op)) listWork(*body, work);
        if (graph.isShapeArithmetic(node)) continue;
        const auto* elementwise = std::get_if<Elementwise>(&node.op);
        std::string entry(elementwise ? infoOf(elementwise->function).name : nameOf(node.op));
        for (const ValueId input : node.inputs) {
            if (const Constant& tensor = graph.values[input].constant; tensor && tensor->quantized())
                entry += formatted(" {}", bitsOf(tensor->parts()[0]->type()));
        }
        work.insert(entry);
    }
}

bool isNoSlower(const Graph& loaded, const Graph& plain) {
    std::multiset<std::string> ours;
    std::multiset<std::string> theirs;
    listWork(loaded, ours);
    listWork(plain, theirs);
    return std::ranges::includes(theirs, ours);
}

}  // namespace

// A default cannot always stay an input. A lowering may need a constant, as for a reduction's axes, or give a slower
// graph without one, as for an exponent of 2. So each choice is lowered, reloaded and compared with the plain graph.
Graph withDefaults(const ModelProto& model, Graph plain, const std::function<Graph(const Names& kept)>& lower) {
    constexpr int64_t kFirstVersion = 4;
    constexpr int64_t kMaxParameterElements = 8;
    const auto candidates = candidatesIn(*model.graph);
    if (model.irVersion < kFirstVersion || candidates.empty()) return plain;
    const bool listsAllWeights = candidates.size() > kMaxDeliberateDefaults;
    const Graph expected = reloaded(plain);
    Graph best = std::move(plain);
    const auto keeps = [&](const Names& names) {
        try {
            Graph graph = lower(names);
            const Graph loaded = reloaded(graph);
            if (!agrees(loaded, expected) || (listsAllWeights && !isNoSlower(loaded, expected))) return false;
            best = std::move(graph);
            return true;
        } catch (const Error&) {
            return false;
        }
    };

    Names all;
    Names weights;
    for (const auto& [name, tensor] : candidates) {
        all.insert(name);
        const bool isLarge = countOf(tensor->dims) > kMaxParameterElements;
        if (isLarge && isFloat(toDataType(tensor->dataType))) weights.insert(name);
    }
    if (keeps(all)) return best;
    if (listsAllWeights) {
        keeps(weights);
        return best;
    }
    Names kept;
    for (const std::string_view name : all) {
        kept.insert(name);
        if (!keeps(kept)) kept.erase(name);
    }
    return best;
}

converter::Var addDefault(GraphBuilder& builder, const GraphProto& graph, const std::string& name, Tensor value) {
    const auto& declared = std::ranges::find(graph.input, name, &ValueInfoProto::name)->type.tensorType->shape->dim;
    TensorType type{value.type(), toShape(value.sizes())};
    for (size_t axis = 0; declared.size() == type.shape.size() && axis < declared.size(); ++axis) {
        if (!declared[axis].dimValue) type.shape[axis] = converter::unnamedSize(name, axis);
    }
    builder.setDefault(name, type, std::make_shared<const Tensor>(std::move(value)));
    return {builder, builder.input(name, type)};
}

}  // namespace minnow::impl::onnx
