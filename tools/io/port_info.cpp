#include "io/port_info.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

namespace minnow::impl::io {
namespace {

std::optional<QuantParams> paramsInMetadata(const Graph& graph, const std::string& name) {
    const auto scale = graph.metadata.find(name + ".scale");
    const auto zeroPoint = graph.metadata.find(name + ".zero_point");
    if (scale == graph.metadata.end() || zeroPoint == graph.metadata.end()) return std::nullopt;
    return QuantParams{{std::strtod(scale->second.c_str(), nullptr)},
                       {std::strtod(zeroPoint->second.c_str(), nullptr)}};
}

/// Returns the parameters of the Dequantize that reads `value`, directly or through ops that only move its elements.
std::optional<QuantParams> paramsOfReader(const Graph& graph, ValueId value) {
    std::set<ValueId> copies{value};
    for (const Node& node : graph.nodes) {
        if (node.inputs.empty() || !copies.contains(node.inputs[0])) continue;
        if (isA<Reshape, Transpose, Slice, Expand, Concat, Pad, Gather, Pool>(node.op) ||
            computes(node, Function::Identity))
            copies.insert(node.outputs[0]);
        if (!computes(node, Function::Dequantize)) continue;
        const Constant& scale = graph.values[node.inputs[1]].constant;
        const Constant& zeroPoint = graph.values[node.inputs[2]].constant;
        if (scale && zeroPoint) return QuantParams{scale->denseCopy().reals(), zeroPoint->denseCopy().reals()};
    }
    return std::nullopt;
}

/// This is the guess at the channels of an input whose sizes do not reveal them.
struct Channels {
    bool areLast = false;
    int64_t count = 3;
};

bool isNamedChannels(const Dim& size) {
    const std::string name = size.symbolName() ? *size.symbolName() : "";
    return name == "c" || name == "C" || name.find("hannel") != std::string::npos;
}

/// Guesses the channels from the first convolution or pool, by which of the input's sizes it slides over. Without such
/// a node, the names of the sizes decide.
Channels channelsOf(const Graph& graph, const Shape& shape) {
    const Dim& first = shape.end()[-3];
    for (const Node& node : graph.nodes) {
        const auto* conv = std::get_if<Conv>(&node.op);
        const auto* pool = std::get_if<Pool>(&node.op);
        if (!conv && !pool) continue;
        const Shape& read = graph.values[node.inputs[0]].shape;
        if (read.size() != 4) continue;
        const int height = (conv ? conv->window : pool->window).channelsLast ? 1 : 2;
        const Dim count = conv ? graph.values[node.inputs[1]].shape[1] * conv->groups : Dim(3);
        const Dim& channels = read[height == 1 ? 3 : 1];
        if (channels == first || read[height + 1] == shape.back()) return {false, count == 1 ? 1 : 3};
        if (channels == shape.back() || read[height] == first) return {true, count == 1 ? 1 : 3};
    }
    // [n, 28, 28] is a batch of grey images.
    const bool isBatch = shape.size() == 3 && shape.back().isNumber() && !isNamedChannels(first);
    return {isNamedChannels(shape.back()), isBatch ? 1 : 3};
}

}  // namespace

std::optional<QuantParams> quantParamsOf(const Graph& graph, const Port& port) {
    if (isFloat(graph.values[port.value].type)) return std::nullopt;
    std::optional<QuantParams> params = paramsInMetadata(graph, port.name);
    if (!params) params = paramsOfReader(graph, port.value);
    const auto isUsable = [](double scale) { return std::isfinite(scale) && scale > 0; };
    if (!params || params->scale.empty() || params->zeroPoint.empty()) return std::nullopt;
    return std::ranges::all_of(params->scale, isUsable) ? params : std::nullopt;
}

std::vector<double> realsOf(const Graph& graph, const Port& output, const Tensor& tensor) {
    std::vector<double> reals = tensor.reals();
    if (const auto params = quantParamsOf(graph, output); params && params->scale.size() == 1) {
        for (double& real : reals) real = (real - params->zeroPoint[0]) * params->scale[0];
    }
    return reals;
}

Sizes sizesOf(const Graph& graph, const Port& port) {
    Sizes sizes;
    for (const Dim& size : graph.values[port.value].shape) sizes.push_back(size.isNumber() ? size.number() : -1);
    return sizes;
}

ImageLayout imageLayoutOf(const Graph& graph, const Port& input, Sizes shape) {
    const int64_t first = std::ssize(shape) - 3;
    const int64_t last = first + 2;
    if (first == 0 || (first == 1 && std::abs(shape[0]) == 1)) {
        if (first == 1) shape[0] = 1;
        const Axes channelsFirst{first + 1, last, first};
        const Axes channelsLast{first, first + 1, last};
        for (const int64_t count : {3, 1}) {
            if (shape[first] == count) return {shape, channelsFirst};
            if (shape[last] == count) return {shape, channelsLast};
        }
        if (shape[first] < 0 || shape[last] < 0) {
            const Channels channels = channelsOf(graph, graph.values[input.value].shape);
            const bool areLast = shape[first] >= 0 || (shape[last] < 0 && channels.areLast);
            shape[areLast ? last : first] = channels.count;
            return {shape, areLast ? channelsLast : channelsFirst};
        }
    }
    fail(Fault::InvalidArgument, "the input's shape, {}, is not that of one RGB or grey image", toText(shape));
}

}  // namespace minnow::impl::io
