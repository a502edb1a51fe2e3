#pragma once

#include "backend/gpu/gpu_backend.hpp"
#include "core/session/session.hpp"
#include "support/graphs.hpp"

namespace minnow::impl::test {

// A target is an instruction set of the CPU, "vulkan", "opencl_image" or "opencl_buffer".

std::vector<std::string> cpuTargets();
std::vector<std::string> gpuTargets();
/// "cpu", "vulkan" or "opencl".
std::string backendOf(const std::string& target);
/// The target's backend, and for a GPU the CPU behind it.
std::vector<std::unique_ptr<Backend>> backendsFor(const std::string& target, gpu::Options options = {});
/// The device that all tests of a GPU target share.
std::shared_ptr<gpu::Shared> deviceFor(const std::string& target);

/// Seeded inputs for a graph, at these sizes.
std::vector<Tensor> inputsFor(const Graph& graph, const Bindings& sizes = {});
void runOn(Session& session, const std::vector<Tensor>& inputs);
/// Integers, infinities and NaN must be equal, and the rest within `tolerance` of the largest finite value.
void expectClose(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);
/// Runs the session and the reference kernels, and compares their outputs.
void expectRight(Session& session, const std::vector<Tensor>& inputs);
/// The names of the kernels that do the work of some node.
std::vector<std::string> kernelNames(const Session& session);

/// A test that runs once for each target.
class EveryBackend : public testing::TestWithParam<std::string> {
protected:
    static std::unique_ptr<Session> open(std::shared_ptr<const Graph> graph, const gpu::Options& options = {});
    /// Every kernel must be a fast one of the target. Returns their names.
    static std::vector<std::string> expectMatchesReference(const std::shared_ptr<const Graph>& graph,
                                                           const std::vector<Bindings>& sizes = {{}});
    static void expectAllOnTarget(const Session& session);
};

class EveryGpu : public EveryBackend {};
class EveryInstructionSet : public EveryBackend {};

}  // namespace minnow::impl::test
