#include <cmath>

#include "support/candidates.hpp"

namespace minnow::impl::test {
namespace {

Var recurrentLayer(Net& net, const Recurrent& op, const Dim& steps, int64_t batch, int64_t hidden, bool hasLengths) {
    const int64_t width = op.gates() * hidden;
    Vars inputs{net.input({steps, batch, op.directions(), width})};
    inputs.push_back(net.weights({op.directions(), width, hidden}) / std::sqrt(static_cast<double>(hidden)));
    inputs.push_back(net.weights({op.directions(), width}));
    inputs.push_back(net.input({op.states(), batch, op.directions(), hidden}));
    if (hasLengths) inputs.push_back(net.input({batch}, DataType::Int64));
    return add(op, inputs);
}

TEST_P(EveryGpu, ARecurrentLayerRunsAsOneKernel) {
    using enum Recurrent::Cell;
    using enum Recurrent::Direction;
    const Dim steps = Dim::symbol("steps");
    Net net;
    const auto graph = net.finish({recurrentLayer(net, {Lstm, Both}, steps, 3, 13, true) * 2,
                                   recurrentLayer(net, {Gru, Backward}, steps, 2, 18, true),
                                   recurrentLayer(net, {GruResetLast}, steps, 1, 12, false),
                                   recurrentLayer(net, {Relu}, steps, 2, 1, false)});
    for (const char* algorithm : {"persistent", "a launch"}) {
        SCOPED_TRACE(algorithm);
        const auto session = open(graph, {.algorithm = algorithm});
        for (const int64_t count : {5, 0, 1}) expectRight(*session, inputsFor(*graph, {{"steps", count}}));
        expectAllOnTarget(*session);
        EXPECT_THAT(kernelNames(*session), testing::UnorderedElementsAre("lstm_mul", "gru", "gru", "rnn"));
    }
}

TEST_P(EveryGpu, ARecurrentLayerTakesLongSequencesAndManyUnits) {
    Net net;
    const auto graph = net.finish({recurrentLayer(net, {Recurrent::Cell::Lstm}, 1100, 1, 3, false),
                                   recurrentLayer(net, {Recurrent::Cell::Tanh}, 3, 1, 601, false)});
    EXPECT_THAT(expectMatchesReference(graph), testing::UnorderedElementsAre("lstm", "rnn"));
}

TEST_P(EveryGpu, EachRecurrentVariantIsRight) {
    Net net;
    expectCandidatesRight(GetParam(), net.finish({recurrentLayer(net, {Recurrent::Cell::Lstm}, 3, 2, 37, false)}), {},
                          2, 6);
}

TEST_P(EveryGpu, TheFftTakesAnyLength) {
    Net net;
    const Var signal = net.input({2, Dim::symbol("samples")});
    const auto graph = net.finish({add(RealFft{60, 7}, {signal, net.weights({60})}) * 2,
                                   add(RealFft{31}, {transpose(net.input({31, 3}), {1, 0})}),
                                   add(RealFft{1024, 0, true}, {net.input({513, 2})}),
                                   add(RealFft{9, 0, true}, {net.input({2, 5, 2})})});
    EXPECT_THAT(expectMatchesReference(graph, {{{"samples", 90}}, {{"samples", 60}}}),
                testing::Each(testing::StartsWith("fft")));
}

}  // namespace
}  // namespace minnow::impl::test
