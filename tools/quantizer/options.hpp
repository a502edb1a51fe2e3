#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/graph/input_shapes.hpp"
#include "io/image.hpp"

namespace minnow::impl::quantizer {

enum class Mode : uint8_t { Fp16, W8, W4, Dynamic, Static };

/// How the range of an activation is chosen.
enum class Method : uint8_t { MinMax, Percentile, Kl };

struct Options {
    Mode mode = Mode::W8;
    int64_t block = 0;          ///< The inputs that share a scale, in W8 and W4. 0 leaves it to the mode.
    std::string calibration{};  ///< A folder of samples, or empty.
    Method method = Method::MinMax;
    std::optional<double> percentile{};
    bool correctsBias = true;
    std::optional<double> maxError{};
    io::Normalization normalization{};
    InputShapes shapes{};
    int threads = 4;
    /// `what` is counted, as in "samples calibrated".
    std::function<void(std::string_view what, int64_t done, int64_t total)> progress = [](auto...) {};
    std::function<void(const std::string&)> warn = [](const std::string&) {};
};

}  // namespace minnow::impl::quantizer
