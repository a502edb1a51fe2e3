#pragma once

#include <span>

#include "converter/lowering/axes.hpp"
#include "converter/onnx/source_node.hpp"

namespace minnow::impl::onnx {

// The lowerings of ONNX's ops, one table a family. docs/ops.md lists them.

using Lowerings = std::span<const Lowering>;

Lowerings elementwiseOps();
Lowerings movementOps();
Lowerings indexingOps();
Lowerings reductionOps();
Lowerings windowOps();
Lowerings normalizationOps();
Lowerings resampleOps();
Lowerings recurrentOps();
Lowerings attentionOps();
Lowerings groupedAttentionOps();
Lowerings linearAttentionOps();
Lowerings expertOps();
Lowerings microsoftOps();
Lowerings quantizeOps();
Lowerings blockQuantizeOps();
Lowerings packingOps();
Lowerings signalOps();
Lowerings randomOps();
Lowerings lossOps();
Lowerings ngramOps();
Lowerings sequenceOps();
Lowerings controlOps();
Lowerings loopOps();

inline constexpr Lowerings (*kOpFamilies[])() = {
    elementwiseOps,   movementOps,  indexingOps,         reductionOps,       windowOps, normalizationOps, resampleOps,
    recurrentOps,     attentionOps, groupedAttentionOps, linearAttentionOps, expertOps, microsoftOps,     quantizeOps,
    blockQuantizeOps, packingOps,   signalOps,           randomOps,          lossOps,   ngramOps,         sequenceOps,
    controlOps,       loopOps};

/// For an op that no table has.
Items keepAsCustom(SourceNode& n);

// What several families share.

/// The strides, dilations and padding of a window over `axes` spatial axes.
Window readWindow(SourceNode& n, int64_t axes);
/// Without a bias.
Var convolve(SourceNode& n, Var x, Var weights);
/// With a bias for each channel, if there is one.
inline Var withBias(Var y, const std::optional<Var>& bias) { return bias ? y + alongAxis(*bias, 1, y.rank()) : y; }
Var averagePool(SourceNode& n, Var x);
Var gemm(SourceNode& n);
/// The activation with ONNX's name for it, in any case. It takes its parameters from the fronts of the lists.
Var activate(std::string name, Var x, std::vector<double>& alphas, std::vector<double>& betas);
/// Returns the weights that ONNX Runtime holds in constant bytes, as codes of `bits` bits with `length` of them along
/// the last axis, and a scale for each `block` of those. `rows` are the sizes of the other axes.
Var dequantizeRows(Var bytes, Var scales, const std::optional<Var>& zeros, int64_t bits, const Sizes& rows,
                   int64_t length, int64_t block);

}  // namespace minnow::impl::onnx
