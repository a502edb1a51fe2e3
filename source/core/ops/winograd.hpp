#pragma once

#include <cstdint>
#include <vector>

// Winograd's F(size, 3), for a size of 2 or 4. It takes size + 2 inputs to as many points, multiplies each by a weight,
// and takes the products back to `size` outputs. Each matrix is in row-major order.

namespace minnow::impl {

/// [point, input], along one axis.
std::vector<float> winogradInputs(int64_t size);
/// [output, point], along one axis.
std::vector<float> winogradOutputs(int64_t size);
/// [point, tap], along both axes at once.
std::vector<float> winogradWeights(int64_t size);

}  // namespace minnow::impl
