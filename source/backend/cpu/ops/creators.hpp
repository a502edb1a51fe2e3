// The CPU's op registry: one creator for each primitive, in the table that the backend searches by op and type. To add
// a kernel, define its Creator in a file of this folder and list it in kCreators.

#pragma once

#include "backend/cpu/kernel.hpp"
#include "core/ops/op_selection.hpp"

namespace minnow::impl::cpu {

extern const Creator<Create> kElementwise;
extern const Creator<Create> kReshape;
extern const Creator<Create> kConcat;
extern const Creator<Create> kPad;
extern const Creator<Create> kResize;
extern const Creator<Create> kGridSample;
extern const Creator<Create> kRoiAlign;
extern const Creator<Create> kGather;
extern const Creator<Create> kScatter;
extern const Creator<Create> kRange;
extern const Creator<Create> kScan;
extern const Creator<Create> kTopK;
extern const Creator<Create> kReduce;
extern const Creator<Create> kArgReduce;
extern const Creator<Create> kBucketize;
extern const Creator<Create> kNorm;
extern const Creator<Create> kSoftmax;
extern const Creator<Create> kRecurrent;
extern const Creator<Create> kRealFft;
extern const Creator<Create> kMatMul;
extern const Creator<Create> kAttention;
extern const Creator<Create> kRope;
extern const Creator<Create> kConv;
extern const Creator<Create> kPool;
extern const Creator<Create> kInt8Pool;

/// Returns null for an op that a selective build leaves out, so that the linker drops its kernel.
template <class Kind>
constexpr const Creator<Create>* ifBuilt(const Creator<Create>& creator) {
    return isBuilt(Kind::kName) ? &creator : nullptr;
}

inline constexpr const Creator<Create>* kCreators[] = {
    &kElementwise,
    &kReshape,
    ifBuilt<Concat>(kConcat),
    ifBuilt<Pad>(kPad),
    ifBuilt<Resize>(kResize),
    ifBuilt<GridSample>(kGridSample),
    ifBuilt<RoiAlign>(kRoiAlign),
    ifBuilt<Gather>(kGather),
    ifBuilt<Scatter>(kScatter),
    ifBuilt<Range>(kRange),
    ifBuilt<Scan>(kScan),
    ifBuilt<TopK>(kTopK),
    ifBuilt<Reduce>(kReduce),
    ifBuilt<ArgReduce>(kArgReduce),
    ifBuilt<Bucketize>(kBucketize),
    ifBuilt<Norm>(kNorm),
    ifBuilt<Softmax>(kSoftmax),
    ifBuilt<Recurrent>(kRecurrent),
    ifBuilt<RealFft>(kRealFft),
    ifBuilt<MatMul>(kMatMul),
    ifBuilt<Attention>(kAttention),
    ifBuilt<Rope>(kRope),
    ifBuilt<Conv>(kConv),
    ifBuilt<Pool>(kPool),
    ifBuilt<Pool>(kInt8Pool),
};

/// Declines a Conv or Pool with more than two spatial axes.
inline Refusal declineBeyond2d(const Graph& graph, const Node& node) {
    return graph.resultOf(node).shape.size() > 4 ? Refusal("more than two spatial axes") : std::nullopt;
}

/// Creates the kernel of a Pool, or of a depthwise Conv, in which each channel is a group of its own.
std::unique_ptr<Kernel> createChannelwise(const KernelContext& context);
/// Creates the kernel of a Pad with a constant fill and no negative pads.
std::unique_ptr<Kernel> createFilledPad(const KernelContext& context);

/// Creates a Winograd kernel, or returns null if Winograd does not suit the Conv.
std::unique_ptr<Kernel> createWinograd(const KernelContext& context);

/// Returns the position that an index of a Gather or Scatter selects on an axis of this size. A negative index counts
/// from the end, and one out of range throws.
inline int64_t positionOf(const Region& region, int64_t index, int64_t size) {
    if (index < -size || index >= size)
        throw RegionFailed(region, formatted("the index {} is outside an axis of size {}", index, size));
    return index < 0 ? index + size : index;
}

}  // namespace minnow::impl::cpu
