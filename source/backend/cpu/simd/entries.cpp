#include "backend/cpu/simd/entries.hpp"
#include "core/ops/built.hpp"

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
                                 fold,
                                 toPoints,
                                 fromPoints,
                                 spin,
                                 kHasPackedWeights ? expand : nullptr,
                                 kHasPackedWeights ? toFactors : nullptr,
                                 kHasPackedWeights ? multiplyPacked : nullptr,
                                 convertImage,
                                 &kByteKernels,
                                 kHasIntegerKernels ? &kIntegers : nullptr};

}  // namespace minnow::impl::cpu::MINNOW_ISA
