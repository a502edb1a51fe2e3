// The registry of ONNX op lowerings. Each file in this folder has the table of one family of ops, and Scope searches
// the tables by op name. docs/ops.md lists the ops. The helpers that several families share are declared here too.

#pragma once

#include <span>

#include "converter/lowering/axes.hpp"
#include "converter/onnx/source_node.hpp"

namespace minnow::impl::onnx {

using Lowerings = std::span<const Lowering>;

Lowerings elementwiseOps();
Lowerings movementOps();
Lowerings indexingOps();
Lowerings reductionOps();
Lowerings matMulOps();
Lowerings convPoolOps();
Lowerings normalizationOps();
Lowerings resampleOps();
Lowerings recurrentOps();
Lowerings attentionOps();
Lowerings groupQueryAttentionOps();
Lowerings linearAttentionOps();
Lowerings expertOps();
Lowerings microsoftOps();
Lowerings quantizeOps();
Lowerings blockQuantizeOps();
Lowerings packUnpackOps();
Lowerings signalOps();
Lowerings randomOps();
Lowerings lossOps();
Lowerings ngramOps();
Lowerings sequenceOps();
Lowerings controlFlowOps();

inline constexpr Lowerings (*kOpFamilies[])() = {
    elementwiseOps, movementOps,  indexingOps,      reductionOps,           convPoolOps,        normalizationOps,
    resampleOps,    recurrentOps, attentionOps,     groupQueryAttentionOps, linearAttentionOps, expertOps,
    microsoftOps,   quantizeOps,  blockQuantizeOps, packUnpackOps,          signalOps,          randomOps,
    lossOps,        ngramOps,     sequenceOps,      controlFlowOps,         matMulOps};

/// Keeps an op that no table has as a Custom node, whose kernel the app supplies.
Items keepAsCustom(SourceNode& n);

// These are the helpers that several families share.

/// Reads the strides, dilations and padding of a sliding window over `axes` spatial axes.
Window readWindow(SourceNode& n, int64_t axes);
/// Returns the convolution that the node's attributes describe, without a bias.
Var convolve(SourceNode& n, Var x, Var weights);
/// Adds a per-channel bias, if there is one.
inline Var withBias(Var y, const std::optional<Var>& bias) { return bias ? y + alongAxis(*bias, 1, y.rank()) : y; }
Var averagePool(SourceNode& n, Var x);
Var gemm(SourceNode& n);
/// Applies the activation that has this ONNX name, in upper or lower case. It removes the parameters that it uses from
/// the fronts of the lists.
Var activate(std::string name, Var x, std::vector<double>& alphas, std::vector<double>& betas);
/// Dequantizes block-quantized weights that ONNX Runtime packs in a constant uint8 tensor. The last axis has `length`
/// values of `bits` bits, with a scale for each `block` of them. `rows` are the sizes of the other axes.
Var dequantizeRows(Var bytes, Var scales, const std::optional<Var>& zeros, int64_t bits, const Sizes& rows,
                   int64_t length, int64_t block);

}  // namespace minnow::impl::onnx
