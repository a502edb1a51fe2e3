#pragma once

#include <cstdint>
#include <vector>

// Winograd's F(size, 3), for a size of 2 or 4. It takes size + 2 inputs to as many points, multiplies each by a weight,
// and takes the products back to `size` outputs. Each matrix is in row-major order.

namespace minnow::impl {

// The transforms mix all of a tile's inputs, so an infinity, a NaN or the rounding error of a huge value, such as a
// raster's mark for no data, would reach outputs whose windows do not hold it. Such a tile is computed again directly.

/// A tile whose sum of squares is below this is fit for the transforms.
constexpr float kWinogradQuiet = 0x1p24F;
/// So is one whose sum of squares is below this many times that of each of its windows.
constexpr float kWinogradContrast = 0x1p20F;

/// [point, input], along one axis.
std::vector<float> winogradInputs(int64_t size);
/// [output, point], along one axis.
std::vector<float> winogradOutputs(int64_t size);
/// [point, tap], along both axes at once.
std::vector<float> winogradWeights(int64_t size);

}  // namespace minnow::impl
