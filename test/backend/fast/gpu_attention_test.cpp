// The GPU's flash attention and Rope, beside their decompositions on the reference kernels.

#include <cmath>

#include "support/candidates.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre;

const Dim kGpuQueries = Dim::symbol("queries");
const Dim kGpuKeys = Dim::symbol("keys");

/// Returns [2, heads, tokens, depth] as a view of an input that has the tokens before the heads.
Var headsOfTokens(Net& net, int64_t heads, const Dim& tokens, int64_t depth, DataType type = DataType::Float32) {
    return transpose(net.input({2, tokens, heads, depth}, type), {0, 2, 1, 3});
}

/// Builds an Attention with every attribute. Its last input is the starts.
std::shared_ptr<const Graph> attentionWithEverything(const Dim& queries, const Dim& keys, int64_t before) {
    Net net;
    const Attention op{0.7, 3, before, 2, true, true, true, -2, true};
    const Var y =
        add(op, {headsOfTokens(net, 6, queries, 6), headsOfTokens(net, 2, keys, 6, DataType::Float16),
                 headsOfTokens(net, 2, keys, 21, DataType::Float16), net.input({2, 1, queries, keys}, DataType::Bool),
                 net.input({1, 6, 1, keys}), net.input({2}, DataType::Int64)});
    return net.finish({y + net.weights({6, 21})});
}

TEST_P(EveryGpu, AttentionIsOneKernelAtAnyLength) {
    for (const bool isLow : {false, true}) {
        Net net;
        const auto project = [&](int64_t depth) { return stored(headsOfTokens(net, 3, kGpuKeys, depth) * 2); };
        const Var y = add(Attention{.scale = 0.3, .hasBias = true},
                          {project(16), project(16), project(8), net.input({2, 1, 1, kGpuKeys})});
        const auto graph = net.finish({mergeAxes(y, 2, 4)});
        const Rig rig(GetParam());
        Session session = rig.open(graph, {.tuning = gpu::Options::Tuning::None, .isLowPrecision = isLow});
        const int compiles = rig.device->compiles;
        for (const int64_t keys : {1, 7, 150})
            expectRight(session, inputsFor(*graph, {{"keys", keys}}), isLow ? kLowTolerance : kTolerance);
        expectAllOnTarget(session);
        EXPECT_THAT(kernelNames(session), ElementsAre("mul", "mul", "mul", "attention"));
        EXPECT_EQ(rig.device->compiles, compiles);
    }
}

TEST_P(EveryGpu, AttentionNeedsNoMemoryForItsScores) {
    Net net;
    const Var x = net.input({1, 2, 256, 4});
    const auto session = open(net.finish({add(Attention{}, {x, x, x})}));
    expectAllOnTarget(*session);
    EXPECT_LT(session->usage().activationBytes, 256 * 256);
}

TEST_P(EveryGpu, AttentionTreatsMaskedRowsAndNanAsItsPartsDo) {
    for (const auto& [zeroesNaN, keys] : {std::pair(false, 300), {true, 700}}) {
        Net net;
        const Var x = net.input({1, 1, keys, 4});
        Tensor bias(DataType::Float32, {1, 1, 5, keys});
        for (int64_t i = 0; i < 2 * keys - 10; ++i) bias.setReal(i, -INFINITY);
        bias.setReal(2 * keys + 5, NAN);
        bias.setReal(3 * keys + 5, INFINITY);
        const Attention op{.hasBias = true, .zeroesNaN = zeroesNaN};
        const auto graph = net.finish({add(op, {net.input({1, 1, 5, 4}), x, x, net.constant(std::move(bias))})});
        EXPECT_EQ(expectMatchesReference(graph).back(), keys < 512 ? "attention" : "attention_merge");
    }
}

TEST_P(EveryGpu, AttentionPrefillsAndDecodesInOneSession) {
    const auto graph = attentionWithEverything(kGpuQueries, kGpuKeys, 600);
    for (const char* algorithm : {"direct", "staged"}) {
        const Rig rig(GetParam());
        rig.device->described.computeUnits = 16;
        Session session = rig.open(graph, {.tuning = gpu::Options::Tuning::None, .algorithm = algorithm});
        for (const auto& [queries, keys, start, launches] :
             {std::tuple<int64_t, int64_t, int64_t, size_t>(37, 41, -5, 1),
              {1, 1100, 1000, 2},
              {2, 513, 300, 2},
              {1, 600, int64_t{1} << 40, 2},
              {3, 0, 0, 1}}) {
            SCOPED_TRACE(formatted("{}: {} queries, {} keys", algorithm, queries, keys));
            std::vector<Tensor> inputs = inputsFor(*graph, {{"queries", queries}, {"keys", keys}});
            inputs.back().setReal(1, static_cast<double>(start));
            expectRight(session, inputs);
            expectAllOnTarget(session);
            EXPECT_EQ(rig.device->recorded.size(), launches);
        }
    }
}

TEST_P(EveryGpu, EveryCandidateOfAttentionIsRight) {
    Net net;
    const Var y = add(Attention{.scale = 0.2, .before = 50, .after = 0},
                      {headsOfTokens(net, 2, 35, 16), headsOfTokens(net, 1, 141, 16), headsOfTokens(net, 1, 141, 76)});
    expectCandidatesRight(GetParam(), net.finish({y}), {}, 4, 5);
}

TEST_P(EveryGpu, RopeTurnsPairsInVectorsOrOneByOne) {
    Net net;
    Vars turned;
    for (const auto& [depth, pairs, entries, interleaved] : {std::tuple(12, 4, 4, false),
                                                             {8, 4, 8, false},
                                                             {16, 6, 6, true},
                                                             {4, 2, 4, true},
                                                             {7, 3, 6, false},
                                                             {6, 3, 3, true}}) {
        const Vars inputs{headsOfTokens(net, 3, kGpuKeys, depth), net.input({kGpuKeys, entries}),
                          net.input({kGpuKeys, entries})};
        turned.push_back(add(Rope{pairs, interleaved}, inputs) + 1);
    }
    EXPECT_THAT(expectMatchesReference(net.finish(turned), {{{"keys", 1}}, {{"keys", 6}}}), testing::Each("rope_add"));
}

}  // namespace
}  // namespace minnow::impl::test
