#include "converter/onnx/defaults.hpp"

#include <algorithm>

#include "converter/inputs.hpp"
#include "converter/onnx/small_types.hpp"
#include "converter/onnx/tensors.hpp"
#include "core/format/model_file.hpp"
#include "onnx.pb.h"

namespace minnow::impl::onnx {
namespace {

/// Returns the initializers that are inputs too, with their types. Quantized weights, with their scales and zero
/// points, stay constants, since only constants keep their few bits.
std::map<std::string, DataType> candidatesIn(const GraphProto& graph) {
    constexpr int64_t kMostValues = 1024;
    Names inputs;
    for (const ValueInfoProto& input : graph.input()) inputs.insert(input.name());
    std::map<std::string, DataType> candidates;
    Names quantized;
    for (const TensorProto& tensor : graph.initializer()) {
        const DataType type = toDataType(tensor.data_type());
        if (inputs.contains(tensor.name()) && !findSmallType(tensor.data_type())) candidates[tensor.name()] = type;
        const bool isLarge = countOf(Sizes(tensor.dims().begin(), tensor.dims().end())) > kMostValues;
        if (bitsOf(type) <= 8 && type != DataType::Bool && isLarge) quantized.insert(tensor.name());
    }
    for (const NodeProto& node : graph.node()) {
        if (std::ranges::none_of(node.input(), [&](const std::string& name) { return quantized.contains(name); }))
            continue;
        for (const std::string& name : node.input()) candidates.erase(name);
    }
    return candidates;
}

/// Whether the outputs have the same types, and the same sizes wherever `plain` fixes them.
bool agrees(const Graph& loaded, const Graph& plain) {
    return std::ranges::equal(loaded.outputs, plain.outputs, [&](const Port& a, const Port& b) {
        const auto fits = [](const Dim& size, const Dim& wanted) { return !wanted.isNumber() || size == wanted; };
        return loaded.values[a.value].type == plain.values[b.value].type &&
               std::ranges::equal(loaded.values[a.value].shape, plain.values[b.value].shape, fits);
    });
}

}  // namespace

// A lowering may need a constant, as for a list of axes, or do worse without one. Those are nearly always integers.
Graph withDefaults(const ModelProto& model, Graph plain, const std::function<Graph(const Names& kept)>& lower) {
    constexpr int64_t kFirstVersion = 4;
    if (model.ir_version() < kFirstVersion) return plain;
    Names all;
    Names floats;
    for (const auto& [name, type] : candidatesIn(model.graph())) {
        all.insert(name);
        if (isFloat(type)) floats.insert(name);
    }
    for (const Names* kept : {&all, &floats}) {
        if (kept->empty() || (kept == &floats && floats == all)) continue;
        try {
            if (Graph graph = lower(*kept); agrees(reloaded(graph), plain)) return graph;
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): fewer are kept
        }
    }
    return plain;
}

converter::Var addDefault(GraphBuilder& builder, const GraphProto& graph, const std::string& name, Tensor value) {
    const auto isNamed = [&](const ValueInfoProto& input) { return input.name() == name; };
    const auto& declared = std::ranges::find_if(graph.input(), isNamed)->type().tensor_type().shape();
    TensorType type{value.type(), toShape(value.sizes())};
    for (int axis = 0; declared.dim_size() == std::ssize(type.shape) && axis < declared.dim_size(); ++axis) {
        if (!declared.dim(axis).has_dim_value()) type.shape[axis] = converter::unnamedSize(name, axis);
    }
    builder.setDefault(name, type, std::make_shared<const Tensor>(std::move(value)));
    return {builder, builder.input(name, type)};
}

}  // namespace minnow::impl::onnx
