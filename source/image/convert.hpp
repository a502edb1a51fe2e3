// Image preprocessing: turns a camera frame into an input tensor, with colour conversion, an affine warp and
// normalization in one pass. This file checks the arguments and fills an ImageJob, and a SIMD microkernel does the
// work.

#pragma once

#include "backend/cpu/microkernels.hpp"
#include "core/tensor/tensor.hpp"
#include "minnow/minnow.h"

namespace minnow::impl::image {

/// Fills image `batchIndex` of the tensor from the frame. minnow_image_convert() has the contract.
void convert(const minnow_image& frame, const minnow_matrix* matrix, const minnow_image_options& options,
             Tensor& tensor, size_t batchIndex, const cpu::Microkernels& microkernels);

}  // namespace minnow::impl::image
