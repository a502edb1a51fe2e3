#pragma once

#include "backend/cpu/microkernels.hpp"
#include "core/tensor/tensor.hpp"
#include "minnow/minnow.h"

namespace minnow::impl::image {

/// See minnow_image_convert().
void convert(const minnow_image& frame, const minnow_matrix* matrix, const minnow_image_options& options,
             Tensor& tensor, size_t picture, const cpu::Microkernels& microkernels);

}  // namespace minnow::impl::image
