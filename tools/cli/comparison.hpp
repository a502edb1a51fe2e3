// Compares a backend's outputs with the reference kernels' or with given ones, and finds the first node that differs.
// This is the engine of `minnow check` and of Python's check().
#pragma once

#include <map>
#include <optional>

#include "core/graph/tolerance.hpp"
#include "core/tensor/tensor.hpp"
#include "minnow/Interpreter.hpp"

namespace minnow::impl::cli {

/// A Divergence names the first source node whose result differs from that of the reference kernels.
struct Divergence {
    std::string node;
    std::string kernel;                ///< This names the kernel and its backend, as in "matmul on vulkan".
    std::vector<std::string> fused{};  ///< These are all the source nodes that the kernel computes.
    double error;
};

struct Report {
    std::string device;
    std::vector<std::string> warnings;
    double tolerance;
    std::vector<double> errors;  ///< Each output has one, relative to its largest expected value.
    std::optional<Divergence> divergence;

    /// Returns whether every error is within the tolerance.
    bool passes() const;
};

/// A DataSet holds the inputs of one run, and optionally the outputs that it should give.
struct DataSet {
    std::vector<Tensor> inputs;                ///< These are the required inputs, in the model's order.
    std::vector<Tensor> expected{};            ///< If this is empty, the reference kernels compute the outputs.
    std::map<std::string, Tensor> optional{};  ///< These optional inputs, by name, override their defaults.
    /// The inputs already have the shapes that a session with the same options starts at, so they need no resize.
    bool isSeeded = false;
};

/// Runs the data sets in turn on one session, so that the model's state carries over, and returns a report on each. If
/// an output differs, the model runs again, fused and planned as before, with each kernel's result copied out.
/// Both sides seed their random ops alike.
std::vector<Report> compare(const Interpreter& net, ScheduleConfig config, std::span<const DataSet> sets,
                            std::optional<double> tolerance);

}  // namespace minnow::impl::cli
