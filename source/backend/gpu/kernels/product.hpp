#pragma once

#include "backend/gpu/kernels/windows.hpp"

// Conv and MatMul, which share product.kernel.

namespace minnow::impl::gpu {

struct Problem {
    Dim batches;
    Dim pictures;
    PictureWindow window;
    Dim depth;
    Dim columns;
    int64_t parts = 1;
    double loadsForX = 1;  ///< That each vector of x takes.
    bool allowsHalves = false;
    bool allowsMatrices = false;

    Dim pixels() const { return pictures * window.down.output * window.across.output; }
    int64_t taps() const { return furtherTaps(window) * window.down.kernel * window.across.kernel; }
};

/// A Conv or MatMul, and how its stage departs from it.
struct Product {
    Region region;  ///< Its first input may have a prologue.
    /// What computes that input, if the stage is to do so too.
    const Region* depthwise = nullptr;
    int64_t parts = 1;  ///< If there are more, the stage's output has an axis before the others for them.
    StorageId factor = region.inputs[0].storage;  ///< Where the values of the first input would be.
};

/// Whether the Conv's groups are too small for a product.
bool isChannelwise(const Region& conv);
Problem problemOf(const Region& product);
Design designProduct(Generator& generator, const Hints& hints, const Product& product);
/// Completes a kernel whose accessors are defined.
Design finishProduct(Generator& generator, std::string family, const Problem& problem, const Hints& hints);
/// The plain variant, and the most promising of each algorithm.
std::vector<Variant> productVariants(const Problem& problem, const Hints& hints);

/// Whether the region is a convolution that addWinograd() can take, and deep enough that it might gain.
bool suitsWinograd(const Schedule& schedule, const Region& region);
/// Adds the stages of F(size, 3).
void addWinograd(Stages& stages, const Region& conv, int64_t size);

}  // namespace minnow::impl::gpu
