// Decodes GGUF's (llama.cpp's) block formats for quantized weights, such as Q4_0 and Q4_K. Each becomes integers with a
// scale for each group, and in some formats an offset. Constant weights without offsets stay quantized.

#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

/// Returns the float32 tensor of these sizes whose blocks are in the list `bytes`. `format` is a name such as "q4_k".
Var dequantizeGguf(Var bytes, std::string_view format, const Sizes& sizes);

}  // namespace minnow::impl::converter
