// Tests the graph optimization passes, by the kernels that a simplified graph runs and by its results.

#include "core/passes/passes.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre, testing::Not;

/// Simplifies the graph, checks that it computes the same results, and returns the names of its kernels on the CPU.
std::vector<std::string> simplifiedKernels(const std::shared_ptr<const Graph>& graph) {
    Session before(graph, {});
    Session after(std::make_shared<const Graph>(simplified(*graph)), backendsFor("baseline"));
    before.run(inputsFor(*graph));
    after.run(inputsFor(*graph));
    for (size_t i = 0; i < graph->outputs.size(); ++i) expectClose(after.output(i), before.output(i));
    return kernelNames(after);
}

TEST(Passes, ABatchNormDisappearsIntoItsConv) {
    Net net;
    const auto channels = [&] { return net.weights({4, 1, 1}); };
    const Var y = (conv(net, net.input({1, 3, 4, 4}), 4, 3) + channels()) * channels() + channels();
    EXPECT_THAT(simplifiedKernels(net.finish({y})), ElementsAre("conv_add"));
}

TEST(Passes, TwoBiasesMergeOnlyIntoAConvThatIsScaled) {
    Net net;
    const auto channels = [&] { return net.weights({4, 1, 1}); };
    const auto biased = [&] { return conv(net, net.input({1, 3, 4, 4}), 4, 3) + channels() + channels(); };
    const Var plain = biased();
    EXPECT_THAT(simplifiedKernels(net.finish({plain, biased() * channels() * channels() + channels() + channels()})),
                ElementsAre("conv_add_add", "conv_add"));
}

TEST(Passes, AScaleAlongAnotherAxisStays) {
    Net net;
    const Var y = conv(net, net.input({1, 3, 4, 4}), 4) * net.weights({4});
    EXPECT_THAT(simplifiedKernels(net.finish({y})), ElementsAre("conv_mul"));
}

TEST(Passes, OnlySpatialZerosBecomeAConvsPadding) {
    const auto kernels = [](const Sizes& pads, double fill) {
        Net net;
        const Var x = net.input({1, 3, 4, 4});
        return simplifiedKernels(net.finish({conv(net, pad(x, x.integers(pads), x.scalar(fill)), 4, 3)}));
    };
    EXPECT_THAT(kernels({0, 0, 1, 0, 0, 0, 2, 1}, 0), ElementsAre("conv"));
    EXPECT_THAT(kernels({0, 0, 1, 0, 0, 0, 2, 1}, 1), Not(ElementsAre("conv")));
    EXPECT_THAT(kernels({0, 1, 1, 0, 0, 0, 2, 1}, 0), Not(ElementsAre("conv")));
    EXPECT_THAT(kernels({0, 0, -1, 0, 0, 0, 2, 1}, 0), Not(ElementsAre("conv")));
}

TEST(Passes, AGateBecomesOneFunctionAndDeadNodesGo) {
    Net net;
    const Var x = net.input({9});
    exp(x);
    EXPECT_THAT(simplifiedKernels(net.finish({x * call(Function::Sigmoid, {x})})), ElementsAre("silu"));
}

TEST(Passes, AnExportersGeluBecomesOneFunctionUnlessAConstantDiffers) {
    for (const double half : {0.5, 0.51}) {
        Net net;
        const Var x = net.input({9});
        const Var y = x * (call(Function::Erf, {x / std::sqrt(2.0)}) + 1) * half;
        EXPECT_THAT(simplifiedKernels(net.finish({y})), ElementsAre(half == 0.5 ? "gelu" : "div_erf_add_mul_mul"));
    }
}

}  // namespace
}  // namespace minnow::impl::test
