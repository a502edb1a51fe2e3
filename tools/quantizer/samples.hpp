#pragma once

#include "core/graph/graph.hpp"
#include "quantizer/options.hpp"

namespace minnow::impl::quantizer {

/// One tensor for each input of the model.
using Sample = std::vector<Tensor>;

/// The calibration folder. For a model with one input, each image or array in it, at any depth, is a sample. With more
/// inputs, each .npz file is one, and so is each folder that has other files, with NAME.npy or an image for each. Files
/// are read anew each time, so there may be any number.
class Samples {
public:
    Samples(const Graph& graph, const Options& options);

    /// Calls take(sample) until it returns false. A sample that cannot be read, or for which it fails, is named and
    /// dropped. It is an error if none is left.
    void forEach(std::string_view what, const std::function<bool(Sample)>& take);
    int64_t files() const { return std::ssize(sources_); }

private:
    Tensor read(const std::filesystem::path& source, const Port& port);

    const Graph& graph_;
    const Options& options_;
    std::vector<std::filesystem::path> sources_;
    bool hasSeenImage_ = false;
};

}  // namespace minnow::impl::quantizer
