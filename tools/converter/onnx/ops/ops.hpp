// The registry of ONNX op lowerings. Each file in this folder has the table of one family of ops, and Scope searches
// the tables by op name. docs/ops.md lists the ops. The helpers that several families share are declared here too.

#pragma once

#include <initializer_list>

#include "converter/lowering/axes.hpp"
#include "converter/onnx/source_node.hpp"

namespace minnow::impl::onnx {

/// Each file of this folder defines one of these tables.
using Lowerings = std::initializer_list<Lowering>;

extern const Lowerings kElementwiseOps;
extern const Lowerings kMovementOps;
extern const Lowerings kIndexingOps;
extern const Lowerings kReductionOps;
extern const Lowerings kMatMulOps;
extern const Lowerings kConvPoolOps;
extern const Lowerings kNormalizationOps;
extern const Lowerings kResampleOps;
extern const Lowerings kRecurrentOps;
extern const Lowerings kAttentionOps;
extern const Lowerings kGroupQueryAttentionOps;
extern const Lowerings kLinearAttentionOps;
extern const Lowerings kExpertOps;
extern const Lowerings kMicrosoftOps;
extern const Lowerings kQuantizeOps;
extern const Lowerings kBlockQuantizeOps;
extern const Lowerings kPackUnpackOps;
extern const Lowerings kSignalOps;
extern const Lowerings kRandomOps;
extern const Lowerings kLossOps;
extern const Lowerings kNgramOps;
extern const Lowerings kSequenceOps;
extern const Lowerings kControlFlowOps;

inline constexpr const Lowerings* kOpFamilies[] = {
    &kElementwiseOps,     &kMovementOps,    &kIndexingOps,  &kReductionOps, &kConvPoolOps,
    &kNormalizationOps,   &kResampleOps,    &kRecurrentOps, &kAttentionOps, &kGroupQueryAttentionOps,
    &kLinearAttentionOps, &kExpertOps,      &kMicrosoftOps, &kQuantizeOps,  &kBlockQuantizeOps,
    &kPackUnpackOps,      &kSignalOps,      &kRandomOps,    &kLossOps,      &kNgramOps,
    &kSequenceOps,        &kControlFlowOps, &kMatMulOps};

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
