// The table of the float microkernels for Conv and Pool, which are in depthwise_and_pool.cpp, planar.cpp,
// row_pool.cpp and winograd.cpp.

#include "backend/cpu/simd/conv.hpp"

#include "backend/cpu/simd/microkernel_table.hpp"
#include "core/ops/op_selection.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

const ConvKernels kConvKernels{
    .depthwise = depthwise,
    .maxPool = isBuilt("Pool") ? maxPool : nullptr,
    .sumPool = isBuilt("Pool") ? sumPool : nullptr,
    .maxPoolLines = isBuilt("Pool") ? maxPoolLines : nullptr,
    .sumPoolLines = isBuilt("Pool") ? sumPoolLines : nullptr,
    .planarOutputs = kPlanarOutputs,
    .planarConv = planarConv,
    .toPlanes = toPlanes,
    .toPixels = toPixels,
    .transformInput = transformInput,
    .transformOutput = transformOutput,
};

}  // namespace minnow::impl::cpu::MINNOW_ISA
