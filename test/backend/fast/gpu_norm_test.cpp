// The GPU's Norm and Softmax beside their decompositions on the reference kernels, and the fast ops at low precision.

#include <cmath>

#include "support/candidates.hpp"

namespace minnow::impl::test {
namespace {

const Dim kGpuHeight = Dim::symbol("height");

/// Returns a feature map [2, channels, height, 9] that is stored channels-last.
Var channelsLastMap(Net& net, int64_t channels, const Dim& height = kGpuHeight) {
    return moveAxis(net.input({2, height, 9, channels}), 3, 1);
}

/// Runs the graph on one route at each height, and checks that every kernel's name starts with `family`.
void expectNormRight(const std::string& target, const std::shared_ptr<const Graph>& graph, const std::string& route,
                     const std::string& family, int64_t large) {
    const Rig rig(target);
    rig.device->described.computeUnits = 64;
    Sizes hinted = evaluate(graph->values[graph->inputs[0].value].shape, {{"height", large}});
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(gpuBackend(target, rig.shared, {.tuning = gpu::Options::Tuning::None, .route = route}));
    Session session(graph, std::move(backends), {.shapes = {{"x0", std::move(hinted)}}});
    for (const int64_t height : {int64_t{1}, large}) expectRight(session, inputsFor(*graph, {{"height", height}}));
    for (const KernelReport& kernel : session.kernels()) EXPECT_EQ(kernel.backend, backendOf(target)) << kernel.reason;
    EXPECT_THAT(kernelNames(session), testing::Each(testing::StartsWith(family)));
    EXPECT_EQ(kernelNames(session).size(), graph->outputs.size() * (route == "parts" ? 2 : 1));
}

TEST_P(EveryGpu, ANormTakesAnyAxesOfAnyLayout) {
    for (const char* route : {"plain", "parts"}) {
        Net net;
        const auto graph = net.finish({
            relu(add(Norm{{2, 3}, 1e-5}, {channelsLastMap(net, 14)}) * net.weights({14, 1, 1})),
            normalizeGroups(channelsLastMap(net, 18), 3, 1e-5),
            normalizeGroups(channelsLastMap(net, 32), 2, 1e-5),
            normalizeGroups(net.input({2, 12, kGpuHeight, 9}), 2, 1e-5),
            add(Norm{{1, 2, 3}, 1e-5, false}, {channelsLastMap(net, 5)}),
        });
        expectNormRight(GetParam(), graph, route, "norm", 70);
    }
}

TEST_P(EveryGpu, ASoftmaxTakesAnyAxisOfAnyLayout) {
    for (const char* route : {"plain", "parts"}) {
        Net net;
        const Var across = net.input({2, kGpuHeight, 14});
        const Var along = net.input({2, kGpuHeight});
        expectNormRight(GetParam(), net.finish({softmax(across, 1), softmax(along, 1) + 1, logSoftmax(along, 1)}),
                        route, "softmax", 4101);
    }
}

TEST_P(EveryGpu, NormsAndSoftmaxesTreatExtremesAsTheirPartsDo) {
    constexpr int64_t kLength = 4100;
    Net net;
    const Var x = net.input({6, kLength});
    const auto graph = net.finish({softmax(x, 1), logSoftmax(x, 1), add(Norm{{1}, 1e-5}, {x})});
    std::vector<Tensor> inputs = inputsFor(*graph);
    for (int64_t i = 0; i < 2 * kLength - 3; ++i) inputs[0].setReal(i, -INFINITY);
    inputs[0].setReal(2 * kLength + 1, NAN);
    inputs[0].setReal(3 * kLength + 1, INFINITY);
    inputs[0].setReal(4 * kLength, 200);
    for (int64_t i = 5 * kLength; i < 6 * kLength; ++i) inputs[0].setReal(i, inputs[0].real(i) + 100);
    for (const char* route : {"plain", "parts"}) {
        const Rig rig(GetParam());
        rig.device->described.computeUnits = 64;
        Session session = rig.open(graph, {.route = route});
        expectRight(session, inputs);
    }
}

TEST_P(EveryGpu, EveryCandidateOfANormIsRight) {
    Net rows;
    expectCandidatesRight(GetParam(), rows.finish({add(Norm{{1}, 1e-5}, {rows.input({11, 301})})}), {}, 7, 5);
    Net groups;
    const auto graph = groups.finish({normalizeGroups(channelsLastMap(groups, 18, 41), 3, 1e-5)});
    expectCandidatesRight(GetParam(), graph, {.route = "parts"}, 5, 5);
}

TEST(Fp16Use, TheFastOpsKeepTheDigitsThatTheirPartsWould) {
    using enum Fp16Use;
    Net net;
    std::vector<std::pair<Var, Fp16Use>> expected;
    const auto expect = [&](Fp16Use use, Var x) { return expected.emplace_back(x, use).first; };
    const auto layer = [&](Fp16Use use, const Shape& shape) { return expect(use, relu(net.input(shape))); };
    const Shape map{1, 2, 2, 2};
    const Var mask = expect(None, select(net.input(map, DataType::Bool), net.input(map), -1e9));
    const Var pooled = layer(AsOperand, map);
    const Var maxima = expect(AsOperand, add(Pool{Pool::Kind::Max, {2, 2}, window()}, {pooled}));
    const auto graph = net.finish({
        expect(Stored, add(Norm{{3}}, {layer(AsOperand, map)})),
        expect(None, add(Softmax{3}, {layer(AsOperand, map)})),
        expect(Stored, add(Attention{.hasBias = true},
                           {layer(AsOperand, map), layer(AsOperand, map), layer(Stored, map), mask})),
        expect(Stored, add(Rope{1}, {layer(Stored, map), net.weights({1}), net.weights({1})})),
        expect(Stored,
               add(Resize{{3}}, {layer(Stored, map), net.input({3}, DataType::Int32), layer(AsOperand, {3, 2})})),
        expect(Stored, add(GridSample{}, {layer(Stored, map), layer(AsOperand, map)})),
        expect(Stored,
               add(RoiAlign{{2, 2}}, {layer(Stored, map), layer(AsOperand, {1, 4}), net.input({1}, DataType::Int64)})),
        expect(AsOperand, add(Recurrent{}, {layer(AsOperand, {3, 1, 1, 2}), net.weights({1, 2, 2}), net.weights({1, 2}),
                                            layer(AsOperand, {1, 1, 1, 2})})),
        expect(None, add(RealFft{2}, {layer(AsOperand, map)})),
        add(PoolIndices{{2, 2}, window()}, {pooled, maxima}),
    });
    const std::vector<Fp16Use> uses = fp16UseOfValues(*graph);
    for (const auto& [x, use] : expected) EXPECT_EQ(uses.at(x.id()), use) << "value " << x.id();
}

}  // namespace
}  // namespace minnow::impl::test
