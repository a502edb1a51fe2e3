// Runs a graph on each target and compares it with the reference kernels. The tests of the backends are built on this.

#pragma once

#include "backend/gpu/gpu_backend.hpp"
#include "core/session/session.hpp"
#include "support/graphs.hpp"

namespace minnow::impl::test {

// A target is an instruction set of the CPU, "vulkan", "opencl_image", "opencl_buffer", or "vulkan_baseline", which has
// only the limits and features that Android Baseline 2021 promises, and memory that the host cannot reach. Its
// launches all wait for each other, since synchronization validation takes any two that bind one arena for a hazard.

/// The largest error allowed, as a fraction of an output's largest value.
constexpr double kTolerance = 1e-5;
constexpr double kLowTolerance = 5e-3;

/// The fields of gpu::Options and gpu::Overrides that tests set.
struct GpuSettings {
    gpu::Options::Tuning tuning = gpu::Options::Tuning::Auto;
    bool isLowPrecision = false;
    double tuningSeconds = -1;
    std::optional<gpu::Limits> limits{};
    size_t candidate = 0;
    std::string route{};
    std::string algorithm{};
    gpu::Progress progress{};
};

/// Whether MINNOW_EXHAUSTIVE is set, which has the slow tests try all cases and not a sample.
bool isExhaustive();

std::vector<std::string> cpuTargets();
std::vector<std::string> gpuTargets();
/// "cpu", "vulkan" or "opencl".
std::string backendOf(const std::string& target);
/// The target's backend, and for a GPU the CPU behind it.
std::vector<std::unique_ptr<Backend>> backendsFor(const std::string& target, const GpuSettings& options = {});
/// A backend on `device`, with the storage and limits of a GPU target.
std::unique_ptr<Backend> gpuBackend(const std::string& target, std::shared_ptr<gpu::Shared> device,
                                    const GpuSettings& settings);
/// The device that all tests of a GPU target share.
std::shared_ptr<gpu::Shared> deviceFor(const std::string& target);

/// Seeded inputs for a graph, at these sizes.
std::vector<Tensor> inputsFor(const Graph& graph, const Bindings& sizes = {});

/// Integers, infinities and NaN must be equal, and the rest within `tolerance` of the largest finite value.
void expectClose(const Tensor& actual, const Tensor& expected, double tolerance = kTolerance);
/// Runs the session and the reference kernels, and compares their outputs.
void expectRight(Session& session, const std::vector<Tensor>& inputs, double tolerance = kTolerance);
/// The names of the kernels that do the work of some node.
std::vector<std::string> kernelNames(const Session& session);

/// A test that runs once for each target.
class EveryBackend : public testing::TestWithParam<std::string> {
protected:
    static std::unique_ptr<Session> open(std::shared_ptr<const Graph> graph, const GpuSettings& options = {});
    /// Every kernel must be a fast one of the target. Returns their names.
    static std::vector<std::string> expectMatchesReference(const std::shared_ptr<const Graph>& graph,
                                                           const std::vector<Bindings>& sizes = {{}});
    /// The same on these inputs, or on seeded ones, in high and in low precision. The names are those of the plain
    /// routes.
    static std::vector<std::string> expectMatchesInBothPrecisions(const std::shared_ptr<const Graph>& graph,
                                                                  std::vector<Tensor> inputs = {});
    static void expectAllOnTarget(const Session& session);
    static bool isGpu() { return backendOf(GetParam()) != "cpu"; }
};

class EveryGpu : public EveryBackend {};
class EveryInstructionSet : public EveryBackend {};

}  // namespace minnow::impl::test
