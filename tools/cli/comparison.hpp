#pragma once

#include <optional>

#include "core/graph/probing.hpp"
#include "core/graph/tensor.hpp"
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

/// `inputs` has one for each of the model's. The outputs are compared with `expected`, or else with those of the
/// reference kernels. If they differ, the model runs again, fused and planned as before, with each kernel's result
/// copied out.
Report compare(const Interpreter& net, ScheduleConfig config, const std::vector<Tensor>& inputs,
               const std::vector<Tensor>& expected, std::optional<double> tolerance);

}  // namespace minnow::impl::cli
