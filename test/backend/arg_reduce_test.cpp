#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {

namespace {

using testing::ElementsAre;

/// Returns an input with only five distinct values, so that there are ties. Each is exact in fp16.
std::vector<Tensor> coarse(const Sizes& sizes) {
    std::vector<Tensor> inputs;
    inputs.push_back(Tensor::ofIntegers(DataType::Float32, sizes, seeded(sizes, 1, DataType::Int32).integers()));
    return inputs;
}

TEST_P(EveryBackend, ArgMaxAndArgMinOnEachAxisTakeTheFirstOrLastOfEquals) {
    for (const ArgReduce& op : {ArgReduce{0, true, false}, {1, false, false}, {2, true, true}, {2, false, true}}) {
        Net net;
        const auto graph = net.finish({add(op, {stored(-net.input({6, 9, 21}))})});
        EXPECT_THAT(expectMatchesInBothPrecisions(graph, coarse({6, 9, 21})),
                    ElementsAre("neg", op.largest ? "argmax" : "argmin"));
    }
}

TEST_P(EveryBackend, ArgMaxKeepsTheOrderOfTiesAlongAVeryLongAxis) {
    Net net;
    const Var x = net.input({600001});
    const auto graph = net.finish({add(ArgReduce{0, true, false}, {x}), add(ArgReduce{0, true, true}, {x})});
    std::vector<Tensor> inputs = inputsFor(*graph);
    for (const int64_t i : {70001, 70002, 300000, 599999}) inputs[0].setReal(i, 2);
    const auto session = open(graph);
    expectAllOnTarget(*session);
    session->run(inputs);
    EXPECT_EQ(session->output(0).integer(0), 70001);
    EXPECT_EQ(session->output(1).integer(0), 599999);
}

TEST_P(EveryBackend, ArgMaxAndArgMinTakeNanAndTellNoZerosApart) {
    Net net;
    const Var x = net.input({3, 4});
    std::vector<Tensor> inputs;
    inputs.push_back(
        Tensor::ofReals(DataType::Float32, {3, 4},
                        {INFINITY, NAN, -INFINITY, NAN, -0.0, 0, -0.0, 0, -INFINITY, -INFINITY, -INFINITY, -INFINITY}));
    const auto session = open(net.finish({add(ArgReduce{1, true}, {x}), add(ArgReduce{1, false}, {x})}));
    expectAllOnTarget(*session);
    session->run(inputs);
    for (const size_t i : {0, 1}) EXPECT_THAT(session->output(i).integers(), ElementsAre(1, 0, 0));
}

TEST_P(EveryBackend, ArgMinOfEachType) {
    using enum DataType;
    for (const DataType type : {Float16, Int8, UInt16, UInt32, Int64, UInt64}) {
        SCOPED_TRACE(nameOf(type));
        Net net;
        const auto graph = net.finish({add(ArgReduce{1, false}, {net.input({3, 13}, type)})});
        std::vector<Tensor> inputs = inputsFor(*graph);
        inputs[0].setInteger(5, -3);
        inputs[0].setInteger(13, int64_t{1} << (isFloat(type) ? 9 : 40));
        const auto session = open(graph);
        expectAllOnTarget(*session);
        expectRight(*session, inputs);
    }
}

TEST_P(EveryGpu, MoreOutputsThanALaunchMayHaveGroups) {
    if (GetParam() != "vulkan") GTEST_SKIP() << "only Vulkan has such a limit";
    Net net;
    const auto graph = net.finish({add(ArgReduce{1}, {net.input({1 << 19, 8}, DataType::UInt8)})});
    // The least promising variant gives a workgroup to each four outputs.
    const auto session = open(graph, {.tuning = gpu::Options::Tuning::None, .candidate = 14});
    expectAllOnTarget(*session);
    expectRight(*session, inputsFor(*graph));
}

}  // namespace

}  // namespace minnow::impl::test
