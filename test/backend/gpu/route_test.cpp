

#include "support/candidates.hpp"

namespace minnow::impl::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using Tuning = gpu::Options::Tuning;

const Dim kSize = Dim::symbol("size");

/// Forces `route`, and checks its results at each size, with no recompiling. Returns the kernels' names.
std::vector<std::string> expectRouteRight(const std::string& target, const std::shared_ptr<const Graph>& graph,
                                          const std::string& route, const Sizes& sizes = {0}, bool isLow = false) {
    const Rig rig(target);
    rig.device->described.computeUnits = 16;
    Session session = rig.open(graph, {.tuning = Tuning::None, .isLowPrecision = isLow, .route = route});
    for (const KernelReport& kernel : session.kernels()) EXPECT_EQ(kernel.backend, backendOf(target)) << kernel.reason;
    const int compiles = rig.device->compiles;
    for (const int64_t size : sizes)
        expectRight(session, inputsFor(*graph, {{"size", size}}), isLow ? kLowTolerance : kTolerance);
    EXPECT_EQ(rig.device->compiles, compiles);
    return kernelNames(session);
}

Var layerNorm(Net& net, Var x) {
    const int64_t last = x.rank() - 1;
    return add(Norm{{last}, 1e-5}, {x}) * net.weights({x.shape()[last].number()}) + 0.5;
}

Var excited(Net& net, Var x, int64_t hidden) {
    const int64_t channels = x.shape()[1].number();
    const Var squeezed = relu(conv(net, mean(x, {2, 3}), hidden) + net.weights({hidden, 1, 1}));
    return conv(net, x * call(Function::Sigmoid, {conv(net, squeezed, channels)}), 8);
}

TEST_P(EveryGpu, AResidualAndItsNormAreOneKernel) {
    Net net;
    const auto graph = net.finish({layerNorm(net, net.input({2, kSize, 37}) + net.input({2, kSize, 37}))});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused", {1, 70}), ElementsAre("add_norm_mul_add"));
}

TEST_P(EveryGpu, ASoftmaxOfAnyLengthIsOneKernel) {
    Net net;
    const auto graph = net.finish({softmax(net.input({3, kSize}) * 30, 1)});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused", {1, 6, 2100}), ElementsAre("mul_softmax"));
}

TEST_P(EveryGpu, RowsOfASmallTypeMayEndInsideAWord) {
    for (const int64_t length : {7, 8}) {
        Net net;
        const Var x = net.input({3, length});
        const auto graph = net.finish({call(Function::Less, {x, mean(x, {1})})});
        EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused"), ElementsAre("rows_mean"));
    }
}

TEST_P(EveryGpu, WhatIsReadFromOutsideOrAcrossRowsStaysOutOfTheRows) {
    Net net;
    const Var x = net.input({6, 6});
    const Var centered = x - mean(x, {1});
    const Var across = x - transpose(largest(x, {1}), {1, 0});
    const auto graph = net.finish({centered / sum(centered * centered, {1}), stored(centered), across});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused"),
                testing::UnorderedElementsAre("rows_mean", "rows_sum", "reduce_max", "sub"));
}

TEST_P(EveryGpu, SqueezeAndExcitationAreTwoKernelsAndAPrologue) {
    Net net;
    const auto graph = net.finish({excited(net, conv(net, net.input({2, 4, kSize, 5}), 22), 7)});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused", {1, 9}),
                ElementsAre("conv", "squeeze", "excite_sigmoid", "mul_conv"));
}

TEST_P(EveryGpu, ExcitationMayBeWrittenWithMatMuls) {
    Net net;
    const Var pooled = mergeAxes(mean(net.input({3, 5, 12}), {1}), 0, 2);
    const auto graph = net.finish({matmul(relu(matmul(pooled, net.weights({12, 6}))), net.weights({6, 12}))});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused"), ElementsAre("squeeze", "excite"));
}

TEST_P(EveryGpu, ADepthwiseConvolutionRunsInsideThePointwiseOneAfterIt) {
    for (const int64_t stride : {1, 2}) {
        Net net;
        const Var x = conv(net, net.input({2, 10, kSize, 7}), 10, 3, stride, 10) + net.weights({10, 1, 1});
        const auto graph = net.finish({conv(net, relu(x), 6) + 1});
        EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused", {1, 8}, stride == 2),
                    ElementsAre("depthwise_add_relu_conv_add"));
    }
}

TEST_P(EveryGpu, APrologueLeavesThePaddingZero) {
    Net net;
    const auto graph = net.finish({conv(net, net.input({1, 3, 5, 5}) + 1, 4, 3)});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused"), ElementsAre("add_conv"));
}

TEST_P(EveryGpu, AConvolutionReadsThroughAPadThatRepeatsItsInput) {
    for (const Pad::Mode mode : {Pad::Mode::Reflect, Pad::Mode::Edge}) {
        Net net;
        const Var x = net.input({2, 5, kSize, 7});
        const Var padded = add(Pad{mode}, {x, x.integers({0, 0, 2, -1, 0, 0, 1, 3}), x.scalar(0)});
        EXPECT_THAT(expectRouteRight(GetParam(), net.finish({conv(net, padded, 6, 3)}), "fused", {2, 9}),
                    ElementsAre("pad_conv"));
    }
}

TEST_P(EveryGpu, AGridSampleComputesItsOwnTransposedGrid) {
    Net net;
    const Var x = net.input({2, 5, 6, 7});
    const Var grid = net.input({2, 2, kSize, 3}) * 0.5 + net.weights({2, 1, 3});
    const auto graph = net.finish({add(GridSample{}, {x, transpose(grid, {0, 2, 3, 1})})});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused", {1, 5}), ElementsAre("mul_add_grid_sample"));
}

TEST_P(EveryGpu, PointwiseWorkReadsACroppedPixelShuffleInPlace) {
    Net net;
    const Var phases = splitAxis(conv(net, net.input({2, 3, kSize, 5}), 20), 1, {5, 2, 2});
    const Var shuffled = mergeAxes(mergeAxes(transpose(phases, {0, 1, 4, 2, 5, 3}), 4, 6), 2, 4);
    const Var cropped = slice(slice(shuffled, 2, 1, -1), 3, 8, 0, -1);
    const auto graph = net.finish({conv(net, stored(relu(cropped + net.weights({5, 1, 1}))), 8, 3)});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "fused", {2, 7}), Contains("reshape_add_relu"));
}

TEST_P(EveryGpu, AGemmTakesThePointwiseWorkAfterItsViews) {
    Net net;
    const Var product = matmul(net.input({kSize, 12, 7}), net.weights({7, 8})) + 1;
    const Var map = splitAxis(transpose(product, {0, 2, 1}), 2, {3, 4});
    const Var later = stored(conv(net, net.input({kSize, 5, 3, 4}), 8));
    const auto graph = net.finish({conv(net, (later - map) * later, 8)});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "plain", {1, 3}),
                ElementsAre("conv", "matmul_add_sub_mul", "conv"));
}

TEST_P(EveryGpu, AFewChannelsAreWrittenStraightToTheHostsTensor) {
    for (const auto& [channels, route] : {std::pair(1, "plain"), {3, "plain"}, {3, "parts"}, {4, "plain"}}) {
        Net net;
        const Var x = transpose(net.input({1, 3, 5, 64}), {0, 3, 1, 2});
        const auto graph = net.finish({conv(net, x, channels, 3), softmax(conv(net, x, channels), 1)});
        const Rig rig(GetParam());
        rig.device->described.computeUnits = 16;
        Session session = rig.open(graph, {.tuning = Tuning::None, .route = route});
        expectRight(session, inputsFor(*graph));
        for (const KernelReport& kernel : session.kernels()) EXPECT_NE(kernel.name, "copy");
    }
}

TEST_P(EveryGpu, WinogradIsRightAtAnySize) {
    for (const int size : {2, 4}) {
        Net net;
        const auto graph = net.finish({relu(conv(net, net.input({2, 33, kSize, 7}), 34, 3) + net.weights({34, 1, 1}))});
        EXPECT_THAT(expectRouteRight(GetParam(), graph, formatted("winograd {}", size), {1, 9}, size == 2),
                    ElementsAre(formatted("to_winograd{}", size), formatted("conv_winograd{}", size),
                                formatted("from_winograd{}_add_relu", size)));
    }
}

TEST_P(EveryGpu, ALongSumIsSplitAmongWorkgroups) {
    Net net;
    const auto graph = net.finish({relu(conv(net, net.input({1, 64, 3, 4}), 10, 3, 2))});
    EXPECT_THAT(expectRouteRight(GetParam(), graph, "parts"), ElementsAre("conv", "reduce_sum_relu"));
}

TEST_P(EveryGpu, EveryCandidateOfAFusedKernelIsRight) {
    const std::function<Var(Net&)> builds[] = {

        [](Net& net) {
            const Var x = net.input({11, 301});
            return x / sqrt(sum(x * x, {1})) - largest(x, {1});
        },
        [](Net& net) { return excited(net, net.input({1, 70, 5, 9}), 18); },
    };
    for (const auto& build : builds) {
        Net net;
        const Var y = build(net);
        expectCandidatesRight(GetParam(), net.finish({y}), {.route = "fused"}, 1, 7);
    }
}

TEST_P(EveryGpu, ARouteThatDoesNotCompileYieldsToThePlainOne) {
    const Rig rig(GetParam());
    rig.device->refused = "PASSES";
    Net net;
    const Var x = net.input({3, 9});
    const auto graph = net.finish({exp(x - largest(x, {1}))});
    Session session = rig.open(graph, {.route = "fused"});
    expectAllOnTarget(session);
    EXPECT_THAT(kernelNames(session), ElementsAre("reduce_max", "sub_exp"));
    expectRight(session, inputsFor(*graph));
}

TEST_P(EveryGpu, ARouteThatOutgrowsABufferYieldsToThePlainOne) {
    gpu::Limits limits = deviceFor(GetParam())->device->info().limits;
    limits.bufferBytes = 100'000;
    limits.images = 0;
    Net net;
    const auto graph = net.finish({conv(net, net.input({kSize, 32, 8, 8}), 32, 3)});
    const auto session = open(graph, {.limits = limits, .route = "winograd 2"});
    EXPECT_THAT(kernelNames(*session), Contains("conv_winograd2"));
    expectRight(*session, inputsFor(*graph, {{"size", 4}}));
    expectAllOnTarget(*session);
    EXPECT_THAT(kernelNames(*session), ElementsAre("conv"));
}

TEST_P(EveryGpu, ARouteWhoseWeightsOutgrowABufferYieldsToThePlainOne) {
    gpu::Limits limits = deviceFor(GetParam())->device->info().limits;
    limits.bufferBytes = 100'000;  // The weights take 36,864 bytes, and four times that once transformed.
    Net net;
    const auto graph = net.finish({conv(net, net.input({1, 32, 8, 8}), 32, 3)});
    const auto session = open(graph, {.limits = limits, .route = "winograd 4"});
    expectAllOnTarget(*session);
    EXPECT_THAT(kernelNames(*session), ElementsAre("conv"));
    expectRight(*session, inputsFor(*graph));
}

TEST_P(EveryGpu, TheAutotunerTriesRoutesThatAreCloseAndRemembersWhichIsRight) {
    const Rig rig(GetParam());
    Net net;
    const Var x = net.input({4, 8});
    const auto graph = net.finish({x - sum(x, {1})});
    const auto open = [&](Tuning tuning) { return rig.open(graph, {.tuning = tuning}); };
    // The rigged clock favours the last route. One of its runs goes wrong, so the guess is overturned.
    rig.device->onTime = [&](const std::vector<gpu::Launch>& launches) {
        const bool areRoutes = launches[0].arguments != launches[1].arguments;
        if (areRoutes) rig.device->failingRun = 2;
    };
    Session first = open(Tuning::Heavy);
    expectAllOnTarget(first);
    EXPECT_THAT(kernelNames(first), ElementsAre("reduce_sum", "sub"));
    expectRight(first, inputsFor(*graph));
    const Session second = open(Tuning::Fast);
    EXPECT_EQ(second.usage().variantsTimed, 0);
    EXPECT_EQ(kernelNames(second), kernelNames(first));
    EXPECT_THAT(kernelNames(Rig(GetParam()).open(graph)), ElementsAre("rows_sum"));
}

}  // namespace
}  // namespace minnow::impl::test
