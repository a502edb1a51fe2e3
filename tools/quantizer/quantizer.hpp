#pragma once

#include <cmath>

#include "core/base/os/mapping.hpp"
#include "core/graph/graph.hpp"
#include "quantizer/options.hpp"

namespace minnow::impl::quantizer {

/// An error is the distance from the float model's output, as a share of that one's length, over all samples that are
/// measured. Of integers it is the share that differ. The worst output counts.
struct Report {
    struct Loss {
        std::string layer;
        double error;  ///< With no other layer quantized.
        bool staysInFloat = false;
    };

    int64_t floatBytes = 0;
    int64_t bytes = 0;
    std::string device{};
    /// Not numbers if the model could not be run.
    double floatMilliseconds = NAN;
    double milliseconds = NAN;
    double error = NAN;
    int64_t samples = 0;         ///< That the error is measured on. With none, the inputs were seeded.
    std::vector<Loss> losses{};  ///< Of every layer, the largest first.
};

/// Gives the bytes of the quantized model's file.
Bytes quantize(const Graph& graph, const Options& options, Report& report);

/// Only that, with no run of the model. It is for the modes that need no samples.
Graph withPackedWeights(const Graph& graph, const Options& options);

}  // namespace minnow::impl::quantizer
