#include "quantizer/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/reference/kernels.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::quantizer {
namespace {

/// Returns, for each tap of a convolution, the fraction of the outputs for which that tap reads no padding.
std::vector<double> tapsInside(const Layer& layer, const Tensor& x) {
    std::vector<double> shares{1};
    const Window* window = windowOf(layer.node().op);
    if (!window) return shares;
    for (const WindowAxis& axis : slide(*window, kernelOf(toShape(layer.weights().sizes())), toShape(x.sizes()))) {
        const int64_t outputs = axis.output.number();
        std::vector<double> longer;
        for (const double share : shares) {
            for (int64_t k = 0; k < axis.kernel; ++k) {
                double& inside = longer.emplace_back();
                for (int64_t o = 0; o < outputs; ++o) {
                    const int64_t place = o * axis.stride - axis.before.number() + k * axis.dilation;
                    if (place >= 0 && place < axis.input.number()) inside += share / static_cast<double>(outputs);
                }
            }
        }
        shares = std::move(longer);
    }
    return shares;
}

/// This accumulates statistics of each channel of a layer's input, over all samples.
struct ChannelStats {
    std::vector<double> sums;
    std::vector<double> quantizedSums;
    std::vector<float> maxMagnitudes;
    double count = 0;
    /// For each tap, this is the part of `count` in which it reads no padding.
    std::vector<double> countsInside;

    void take(const Layer& layer, const Tensor& x, const QuantParams* params) {
        const reference::Lines lines(x, layer.channelAxis());
        const std::vector<double> shares = tapsInside(layer, x);
        countsInside.resize(shares.size());
        for (size_t i = 0; i < shares.size(); ++i) countsInside[i] += shares[i] * static_cast<double>(lines.count());
        sums.resize(lines.size);
        quantizedSums.resize(lines.size);
        maxMagnitudes.resize(lines.size);
        count += static_cast<double>(lines.count());
        const float* value = x.data<float>();
        for (int64_t outer = 0; outer < lines.outer; ++outer) {
            for (int64_t c = 0; c < lines.size; ++c) {
                for (const float* end = value + lines.inner; value != end; ++value) {
                    if (!std::isfinite(*value)) continue;
                    sums[c] += *value;
                    quantizedSums[c] += params ? fakeQuantize(*value, *params) : *value;
                    maxMagnitudes[c] = std::max(maxMagnitudes[c], std::abs(*value));
                }
            }
        }
    }
};

/// Returns each output channel's mean in the float layer, minus its mean in the quantized layer.
std::vector<double> biasCorrectionOf(const Layer& layer, const ChannelStats& input) {
    const Tensor exact = layer.weights().denseCopy();
    const Tensor quantized = layer.quantized->denseCopy();
    const auto* conv = std::get_if<Conv>(&layer.node().op);
    const reference::Lines lines(exact, conv ? 1 : 0);  // Each line is one tap of one output.
    const int64_t outputs = conv ? lines.outer : lines.inner;
    std::vector<double> change(outputs);
    for (int64_t outer = 0, i = 0; outer < lines.outer; ++outer) {
        const int64_t first = conv ? outer / (outputs / conv->groups) * lines.size : 0;
        for (int64_t c = first; c < first + lines.size; ++c) {
            for (int64_t inner = 0; inner < lines.inner; ++inner, ++i)
                change[conv ? outer : inner] +=
                    (exact.data<float>()[i] * input.sums[c] - quantized.data<float>()[i] * input.quantizedSums[c]) *
                    input.countsInside[conv ? inner : 0] / (input.count * input.count);
        }
    }
    return change;
}

constexpr float kFewSteps = 2;

/// Returns the number of channels that stay within a few quantization steps of 0. Returns 0 if they are under a quarter
/// of the nonzero channels.
int64_t channelsLost(const ChannelStats& input, const QuantParams& params) {
    std::vector<float> sizes = input.maxMagnitudes;
    std::erase(sizes, 0);
    const auto lost = std::ranges::count_if(sizes, [&](float size) { return size < kFewSteps * params.scale; });
    return 4 * lost < std::ssize(sizes) ? 0 : lost;
}

void warnOfRanges(const Layer& layer, const ChannelStats& input, const QuantParams& params, const Options& options) {
    if (std::ranges::count(input.maxMagnitudes, 0) == std::ssize(input.maxMagnitudes))
        options.warn(formatted("the samples give only zeros at the input of {}, so its range is a guess",
                               describe(layer.node())));
    const int64_t lost = channelsLost(input, params);
    if (lost == 0) return;
    options.warn(
        formatted("one scale covers values of very different range at the input of {}: it steps by {:.2g}, and {} of "
                  "{} channels stay below {:.2g}. --max-error (in Python, `max_error`) can keep the layer in float",
                  describe(layer.node()), params.scale, lost, input.maxMagnitudes.size(), kFewSteps * params.scale));
}

}  // namespace

std::shared_ptr<const Graph> Runner::asLoaded(Graph graph) {
    for (Node& node : graph.nodes) {
        if (auto* loop = std::get_if<Loop>(&node.op)) loop->body = asLoaded(*loop->body);
        if (auto* both = std::get_if<If>(&node.op)) *both = {asLoaded(*both->thenBranch), asLoaded(*both->elseBranch)};
        if (!isA<Recurrent>(node.op)) continue;
        Constant& weights = graph.values[node.inputs[1]].constant;
        if (weights && weights->quantized()) weights = std::make_shared<const Tensor>(weights->denseCopy());
    }
    return std::make_shared<const Graph>(std::move(graph));
}

std::map<ValueId, QuantParams> calibrate(const Graph& graph, std::vector<Layer>& layers, Samples& samples,
                                         const Runner& runner, const Options& options) {
    Graph probed = graph;
    std::map<ValueId, size_t> outputs;
    const auto probe = [&](ValueId value) {
        if (outputs.try_emplace(value, probed.outputs.size()).second) probed.outputs.push_back({"", value});
    };
    std::map<ValueId, RangeObserver> observers;
    std::map<Layer*, ChannelStats> inputs;
    for (Layer& layer : layers) {
        if (layer.graph != &graph || !isA<Conv, MatMul>(layer.node().op)) continue;
        inputs.try_emplace(&layer);
        probe(layer.node().inputs[0]);
        if (layer.quantPoint) {
            observers.try_emplace(layer.node().inputs[0]);
            probe(observers.try_emplace(*layer.quantPoint).first->first);
        }
        for (const auto& [quantPoint, lowest] : layer.lookupTablePoints)
            probe(observers.try_emplace(quantPoint, lowest).first->first);
    }
    const std::unique_ptr<Session> session = runner.open(std::move(probed));
    const auto pass = [&](std::string_view what, auto take) {
        samples.forEach(what, [&](const Sample& sample) {
            session->run(sample);
            take([&](ValueId value) -> const Tensor& { return session->output(outputs.at(value)); });
            return true;
        });
    };
    const auto passOverQuantPoints = [&](std::string_view what, void (RangeObserver::*take)(const Tensor&)) {
        pass(what, [&](auto valuesOf) {
            for (auto& [quantPoint, observer] : observers) (observer.*take)(valuesOf(quantPoint));
        });
    };
    if (!observers.empty()) passOverQuantPoints("samples, for the ranges", &RangeObserver::widen);
    if (!observers.empty() && options.method != Method::MinMax)
        passOverQuantPoints("samples, for the histograms", &RangeObserver::count);
    std::map<ValueId, QuantParams> params;
    for (const auto& [quantPoint, observer] : observers) params[quantPoint] = observer.params(options);

    // A slice may have a much smaller range than the whole tensor. The layer then quantizes its own input instead.
    constexpr float kMuchWider = 8;
    for (Layer& layer : layers) {
        const ValueId own = layer.node().inputs[0];
        if (layer.quantPoint && params[*layer.quantPoint].scale > kMuchWider * params[own].scale)
            layer.quantPoint = own;
    }

    pass("samples, for the means", [&](auto valuesOf) {
        for (auto& [layer, input] : inputs)
            input.take(*layer, valuesOf(layer->node().inputs[0]),
                       layer->quantPoint ? &params[*layer->quantPoint] : nullptr);
    });
    for (auto& [layer, input] : inputs) {
        if (options.correctsBias && input.count > 0) layer->biasCorrection = biasCorrectionOf(*layer, input);
        if (!layer->quantPoint) continue;
        // If a quantization point loses many channels, it moves to this layer's input, so that its other readers keep
        // their floats.
        if (channelsLost(input, params[*layer->quantPoint]) > 0) layer->quantPoint = layer->node().inputs[0];
        warnOfRanges(*layer, input, params[*layer->quantPoint], options);
    }
    return params;
}

}  // namespace minnow::impl::quantizer
