// Lowers the signal processing ops: DFT, STFT, the Hann, Hamming and Blackman windows, and MelWeightMatrix.

#include <numbers>

#include "converter/lowering/fourier.hpp"
#include "converter/onnx/ops/ops.hpp"
#include "core/composite/control_flow.hpp"

namespace minnow::impl::onnx {
namespace {

Items dft(SourceNode& n) {
    const bool inverse = n.flag("inverse");
    const bool oneSided = n.flag("onesided");
    const int64_t rank = n[0].rank();
    const Var axis = n.optional(2).value_or(n[0].integer(n.integer("axis", n.opset() < 20 ? 1 : -2)));
    Vars inputs{n[0]};
    if (n.optional(1)) inputs.push_back(n[1]);
    return forAxis(normalAxes(axis, rank), rank - 1, inputs, [&](const Vars& own, int64_t chosen) {
        return fourierTransform(own[0], chosen, own.size() > 1 ? std::optional(own[1]) : std::nullopt, inverse,
                                oneSided);
    });
}

Items stft(SourceNode& n) {
    const Var x = n[0].rank() == 2 ? unsqueeze(n[0], {2}) : n[0];
    const Var length = n.optional(2) ? n[2].size(0) : toInteger(n.optional(3).value_or(x.size(1)));
    return shortTimeFourierTransform(x, toInteger(n[1]), length, n.optional(2), n.flag("onesided", true));
}

/// Returns a - b cos(t) + c cos(2 t). It is written in sines, whose terms do not cancel at the ends of the window.
Var cosineWindow(SourceNode& n, double a, double b, double c) {
    const DataType type = n.type("output_datatype", DataType::Float32);
    const DataType working = type == DataType::Float32 || isHalfPrecision(type) ? DataType::Float32 : DataType::Float64;
    const Var period = toInteger(n[0]) - (n.flag("periodic", true) ? 0 : 1);
    const Var steps = iota(n[0]);
    const Var turns = cast(minimum(steps, period - steps), working) / cast(period, working);
    const Var sines = call(Function::Sin, {turns * std::numbers::pi});
    const Var squares = sines * sines;
    return cast(squares * (squares * (8 * c) + (2 * b - 8 * c)) + (a - b + c), type);
}

Items hammingWindow(SourceNode& n) {
    if (n.opset() < 29) return cosineWindow(n, 25.0 / 46, 21.0 / 46, 0);
    return cosineWindow(n, n.real("alpha", 0.54), n.real("beta", 0.46), 0);
}

/// Builds triangular filters whose corners are evenly spaced on the mel scale, which is that of log(1 + hertz / 700).
Items melWeightMatrix(SourceNode& n) {
    const Var low = log(1 + toFloat64(n[3]) / 700);
    const Var points = toInteger(n[0]) + 2;
    const Var hertz =
        700 * (exp(low + toFloat64(iota(points)) * (log(1 + toFloat64(n[4]) / 700) - low) / toFloat64(points)) - 1);
    const Var corners = floor((toFloat64(n[1]) + 1) * hertz / toFloat64(n[2]));
    const Var left = slice(corners, 0, 0, -2);
    const Var peak = slice(corners, 0, 1, -1);
    const Var right = slice(corners, 0, 2, kEnd);
    const Var bins = unsqueeze(toFloat64(iota(n[1] / 2 + 1)), {1});
    const Var slopes = select(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak));
    const Var weights = select(equal(bins, peak), bins.scalar(1), select(left < bins && bins < right, slopes, 0));
    return cast(weights, n.type("output_datatype", DataType::Float32));
}

}  // namespace

const Lowerings kSignalOps = {
    {"BlackmanWindow", [](SourceNode& n) -> Items { return cosineWindow(n, 0.42, 0.5, 0.08); }},
    {"DFT", dft},
    {"HammingWindow", hammingWindow},
    {"HannWindow", [](SourceNode& n) -> Items { return cosineWindow(n, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", melWeightMatrix},
    {"STFT", stft},
};

}  // namespace minnow::impl::onnx
