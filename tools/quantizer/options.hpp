// The options of post-training quantization, which `minnow quantize` and the Python package fill in. The mode selects
// fp16, weight-only int8 or int4, or dynamic or static int8 activations.

#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/graph/input_shapes.hpp"
#include "io/image.hpp"

namespace minnow::impl::quantizer {

enum class Mode : uint8_t { Fp16, W8, W4, Dynamic, Static };

/// A Method is the way in which calibration chooses an activation's range.
enum class Method : uint8_t { MinMax, Percentile, Kl };

struct Options {
    Mode mode = Mode::W8;
    int64_t block = 0;          ///< In W8 and W4, this many inputs share a scale. With 0, the mode decides.
    std::string calibration{};  ///< This is the folder of calibration samples, or empty.
    Method method = Method::MinMax;
    std::optional<double> percentile{};
    bool correctsBias = true;
    std::optional<double> maxError{};
    io::Normalization normalization{};
    InputShapes shapes{};
    int threads = 4;
    /// This reports progress. `what` names the things that are counted, as in "layers tried".
    std::function<void(std::string_view what, int64_t done, int64_t total)> progress = [](auto...) {};
    std::function<void(const std::string&)> warn = [](const std::string&) {};
};

}  // namespace minnow::impl::quantizer
