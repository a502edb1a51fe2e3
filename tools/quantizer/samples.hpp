// Reads the calibration data set, a folder of images and NumPy arrays, as inputs of the model. Calibration and the
// error measurement iterate over it.

#pragma once

#include "core/graph/graph.hpp"
#include "quantizer/options.hpp"

namespace minnow::impl::quantizer {

/// A Sample has one tensor for each input of the model.
using Sample = std::vector<Tensor>;

/// This class reads the calibration folder. For a model with one input, each image or array in it, at any depth, is a
/// sample. With more inputs, each .npz file is a sample, and so is each folder with a NAME.npy or an image for each
/// input. Files are read again in each pass, so there may be any number of them.
class Samples {
public:
    Samples(const Graph& graph, const Options& options);

    /// Calls take(sample) for each sample until it returns false. A sample that cannot be read, or for which `take`
    /// throws, is dropped with a warning. It is an error if no sample is left.
    void forEach(std::string_view what, const std::function<bool(Sample)>& take);

private:
    Tensor read(const std::filesystem::path& source, const Port& port);

    const Graph& graph_;
    const Options& options_;
    std::vector<std::filesystem::path> sources_;
    bool hasSeenImage_ = false;
};

}  // namespace minnow::impl::quantizer
