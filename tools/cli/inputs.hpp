#pragma once

#include "cli/front_end.hpp"
#include "io/image.hpp"

namespace minnow::impl::cli {

struct InputOptions {
    std::vector<std::string> files;  ///< NAME=FILE, or FILE for the only input, or an .npz file that names its inputs.
    io::Normalization normalization;
};

struct Inputs {
    std::map<std::string, Tensor> tensors;
    bool hasImage = false;
};

/// Reads the files, and adds their shapes to `config`. One that it has already sets the size of an image.
Inputs readInputs(const Interpreter& net, const InputOptions& options, ScheduleConfig& config);

/// Gives each input of the session its file's values, or seeded ones. Returns a warning for each of those.
std::vector<std::string> feedInputs(const Interpreter& net, const SessionPointer& session, const Inputs& inputs);

/// What feedInputs() would give a session, in the model's order.
std::vector<Tensor> completeInputs(const Interpreter& net, const ScheduleConfig& config, const Inputs& inputs);

}  // namespace minnow::impl::cli
