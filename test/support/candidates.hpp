// Checks the GPU kernel variants that the autotuner chooses among, each against the reference kernels.

#pragma once

#include "support/rig.hpp"

namespace minnow::impl::test {

/// Runs the graph with each kernel's n-th variant, for n in steps of `step` and at most `samples` times, or for all n
/// if isExhaustive(). A software driver takes a moment for each, so only "vulkan" gets the whole sample.
inline void expectCandidatesRight(const std::string& target, const std::shared_ptr<const Graph>& graph,
                                  GpuSettings options, size_t step = 1, size_t samples = 12) {
    const Rig rig(target);
    const std::vector<Tensor> inputs = inputsFor(*graph);
    Session reference(graph, {});
    reference.run(inputs);
    const size_t stride = isExhaustive() ? 1 : target == "vulkan" ? step : step * ((samples - 1) / 2);
    std::set<std::vector<const gpu::Pipeline*>> tried;
    options.tuning = gpu::Options::Tuning::None;
    for (options.candidate = 0; options.candidate < samples * step || isExhaustive(); options.candidate += stride) {
        SCOPED_TRACE(formatted("candidate {}", options.candidate));
        Session session = rig.open(graph, options);
        ASSERT_EQ(rig.device->compiled, rig.device->compiles);
        for (const KernelReport& kernel : session.kernels()) ASSERT_EQ(kernel.backend, backendOf(target));
        session.run(inputs);
        expectClose(session.output(0), reference.output(0), options.isLowPrecision ? kLowTolerance : kTolerance);
        std::vector<const gpu::Pipeline*> pipelines;
        for (const gpu::Launch& launch : rig.device->recorded) pipelines.push_back(launch.pipeline);
        if (!tried.insert(pipelines).second) break;
    }
    EXPECT_GE(tried.size(), 3);
}

}  // namespace minnow::impl::test
