#pragma once

#include "converter/lowering/composite.hpp"

// GGUF's block formats for quantized weights. Each becomes integer codes with a scale for each group, and in some
// formats an offset, so constant weights without offsets stay packed.

namespace minnow::impl::converter {

/// Returns the float32 tensor of these sizes whose blocks are the list `bytes`. A format is named as in "q4_k".
Var dequantizeGguf(Var bytes, std::string_view format, const Sizes& sizes);

}  // namespace minnow::impl::converter
