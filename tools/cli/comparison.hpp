#pragma once

#include <map>
#include <optional>

#include "core/graph/tolerance.hpp"
#include "core/tensor/tensor.hpp"
#include "minnow/Interpreter.hpp"

// Is a model right on a backend, and if not, where does it go wrong?

namespace minnow::impl::cli {

/// The first value that differs from the reference kernels'.
struct Divergence {
    std::string node;
    std::string kernel;                ///< With its backend.
    std::vector<std::string> fused{};  ///< All the nodes of that kernel.
    double error;
};

struct Report {
    std::string device;
    std::vector<std::string> warnings;
    double tolerance;
    std::vector<double> errors;  ///< One for each output.
    std::optional<Divergence> divergence;

    bool isRight() const;
};

struct DataSet {
    std::vector<Tensor> inputs;                ///< One for each that the model requires.
    std::vector<Tensor> expected{};            ///< One for each output, or none for those of the reference kernels.
    std::map<std::string, Tensor> optional{};  ///< By name: inputs that are given in place of their defaults.
    bool isSeeded = false;  ///< The inputs have the sizes that a session with the same options starts at, or guesses.
};

/// Runs the data sets in turn on one session, so that the model's state carries over, and returns a report on each. If
/// an output differs, the model runs again, fused and planned as before, with each kernel's result copied out.
/// Both sides draw the same noise.
std::vector<Report> compare(const Interpreter& net, ScheduleConfig config, std::span<const DataSet> sets,
                            std::optional<double> tolerance);

}  // namespace minnow::impl::cli
