// The algorithms for Conv and Pool, and the cost models that choose among them at the hinted sizes. Each lies in the
// file of its kernel. createConv() in conv.cpp and createChannelwise() make the choice.

#pragma once

#include "backend/cpu/kernel.hpp"

namespace minnow::impl::cpu {

/// Creates the kernel of a Pool, or of a depthwise Conv, in which each channel is a group of its own.
std::unique_ptr<Kernel> createChannelwise(const KernelContext& context);

/// Returns whether a float Pool has so few channels that its vectors should run along the row.
bool suitsRowPool(const KernelContext& context);
std::unique_ptr<Kernel> createRowPool(const KernelContext& context);

struct WinogradChoice {
    int64_t size = 0;  ///< This is the side of the best output tile, or 0 if the implicit GEMM is better.
    double cost = 1;   ///< The cost is relative to that of the implicit GEMM.
};
WinogradChoice chooseWinograd(const KernelContext& context);
std::unique_ptr<Kernel> createWinograd(const KernelContext& context, int64_t size);

/// Returns whether the planar kernel should be the fastest for a Conv. It alone can read and write NCHW, so the others
/// are charged for the copies that change such a layout.
bool suitsPlanar(const KernelContext& context);
std::unique_ptr<Kernel> createPlanar(const KernelContext& context);

}  // namespace minnow::impl::cpu
