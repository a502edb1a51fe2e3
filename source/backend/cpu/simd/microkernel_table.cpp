#include "backend/cpu/simd/microkernel_table.hpp"
#include "core/ops/op_selection.hpp"

#define MINNOW_QUOTE(name) #name
#define MINNOW_NAME_OF(name) MINNOW_QUOTE(name)

namespace minnow::impl::cpu::MINNOW_ISA {

const Microkernels kMicrokernels{MINNOW_NAME_OF(MINNOW_ISA),
                                 kLanes,
                                 kPanelVectors,
                                 gemm,
                                 depthwise,
                                 isBuilt("Pool") ? maxPool : nullptr,
                                 isBuilt("Pool") ? sumPool : nullptr,
                                 map,
                                 copy,
                                 reduce,
                                 transformInput,
                                 transformOutput,
                                 fmaLoop,
                                 kHasQuantizedWeights ? dequantizePanel : nullptr,
                                 kHasQuantizedWeights ? prescaleRow : nullptr,
                                 kHasQuantizedWeights ? quantizedGemv : nullptr,
                                 convertImage,
                                 &kInt8Kernels,
                                 kHasInt8Kernels ? &kInt8DotKernels : nullptr};

}  // namespace minnow::impl::cpu::MINNOW_ISA
