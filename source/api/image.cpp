// The C functions for image preprocessing, which pass a frame to source/image with the fastest microkernels of this
// CPU. The matrix functions are in source/image/matrix.cpp.

#include "api/handles.hpp"
#include "backend/cpu/instruction_sets.hpp"
#include "image/convert.hpp"

using namespace minnow::impl;

minnow_image_options minnow_image_defaults() { return {.scale = {1, 1, 1, 1}, .step = 1}; }

minnow_status minnow_image_convert(const minnow_image* frame, const minnow_matrix* matrix,
                                   const minnow_image_options* options, minnow_tensor* tensor, size_t index) {
    return guarded([&] {
        static const cpu::Microkernels& kFastest = cpu::findMicrokernels("");
        image::convert(*required(frame, "frame"), matrix, options ? *options : minnow_image_defaults(),
                       required(tensor, "tensor")->onHost(), index, kFastest);
    });
}
