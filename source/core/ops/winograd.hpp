// The transform matrices of Winograd convolution F(size, 3), for a size of 2 or 4, which the CPU and the GPUs share. It
// takes size + 2 inputs to as many points, multiplies each by a transformed weight, and takes the results back to
// `size` outputs. Each matrix is in row-major order.

#pragma once

#include <cstdint>
#include <vector>

namespace minnow::impl {

// The transforms mix all of a tile's inputs, so an infinity, a NaN or the rounding error of a huge value, such as a
// raster's no-data value, would reach outputs whose windows do not hold it. Such a tile is computed again directly.

/// A tile whose sum of squares is below this value is safe for the transforms.
constexpr float kWinogradSafeEnergy = 0x1p24F;
/// A tile is also safe if its sum of squares is below this many times that of each of its windows.
constexpr float kWinogradMaxEnergyRatio = 0x1p20F;

/// Returns the input transform (B transposed) along one axis, as [point, input].
std::vector<float> winogradInputs(int64_t size);
/// Returns the output transform (A transposed) along one axis, as [output, point].
std::vector<float> winogradOutputs(int64_t size);
/// Returns the weight transform (G) along both axes at once, as [point, tap].
std::vector<float> winogradWeights(int64_t size);

}  // namespace minnow::impl
