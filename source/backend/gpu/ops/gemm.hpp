#pragma once

#include "backend/gpu/ops/feature_map.hpp"

// Conv and MatMul, which share gemm.kernel.

namespace minnow::impl::gpu {

struct GemmProblem {
    Dim batches;
    Dim maps;
    Window2d window;
    Dim depth;
    Dim columns;
    int64_t parts = 1;
    double loadsForX = 1;  ///< That each vector of x takes.
    bool allowsHalves = false;
    bool allowsMatrices = false;

    Dim pixels() const { return maps * window.down.output * window.across.output; }
    int64_t taps() const { return furtherTaps(window) * window.down.kernel * window.across.kernel; }
};

/// A Conv or MatMul, and how its stage departs from it.
struct Gemm {
    Region region;  ///< Its first input may have a prologue.
    /// What computes that input, if the stage is to do so too.
    const Region* depthwise = nullptr;
    int64_t parts = 1;  ///< If there are more, the stage's output has an axis before the others for them.
    StorageId factor = region.inputs[0].storage;  ///< Where the values of the first input would be.
};

/// Whether the Conv's groups are too small for a product.
bool isChannelwise(const Region& conv);
GemmProblem problemOf(const Region& gemm);
KernelSpec specifyGemm(Generator& generator, const Hints& hints, const Gemm& gemm);
/// Completes a kernel whose accessors are defined.
KernelSpec finishGemm(Generator& generator, std::string family, const GemmProblem& problem, const Hints& hints);
/// The plain variant, and the most promising of each algorithm.
std::vector<Variant> gemmVariants(const GemmProblem& problem, const Hints& hints);

/// Whether the region is a convolution that addWinograd() can take, and deep enough that it might gain.
bool suitsWinograd(const Schedule& schedule, const Region& region);
/// Adds the stages of F(size, 3).
void addWinograd(Stages& stages, const Region& conv, int64_t size);

}  // namespace minnow::impl::gpu
