#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {

namespace {

using testing::ElementsAre;

Var ascending(Net& net, int64_t count, DataType type, double first, double step) {
    Tensor boundaries(type, {count});
    for (int64_t i = 0; i < count; ++i) boundaries.setReal(i, first + step * static_cast<double>(i));
    return net.constant(std::move(boundaries));
}

TEST_P(EveryBackend, BucketizeAtEqualsInfinitiesAndNan) {
    Net net;
    const Var x = net.input({7});
    const Var boundaries = net.constant(Tensor::ofReals(DataType::Float32, {4}, {1, 2, 2, INFINITY}));
    const auto session =
        open(net.finish({add(Bucketize{false}, {x, boundaries}), add(Bucketize{true}, {x, boundaries})}));
    expectAllOnTarget(*session);
    session->input(0).assign(Tensor::ofReals(DataType::Float32, {7}, {-INFINITY, 1, 1.5, 2, 3, INFINITY, NAN}));
    session->run();
    EXPECT_EQ(session->output(0).type(), DataType::Int32);
    EXPECT_THAT(session->output(0).integers(), ElementsAre(0, 0, 1, 1, 3, 3, 4));
    EXPECT_THAT(session->output(1).integers(), ElementsAre(0, 1, 1, 3, 3, 4, 4));
}

TEST_P(EveryBackend, BucketizeWithAnyNumberOfBoundaries) {
    Net net;
    const Var x = stored(-net.input({3, 5, 7}));
    const auto graph = net.finish({add(Bucketize{}, {x, net.input({Dim::symbol("count")})})});
    for (const int64_t count : {0, 1, 2, 7, 8, 5000}) {
        std::vector<Tensor> inputs = inputsFor(*graph, {{"count", count}});
        std::sort(inputs[1].data<float>(), inputs[1].data<float>() + count);
        EXPECT_THAT(expectMatchesInBothPrecisions(graph, std::move(inputs)), ElementsAre("neg", "bucketize"));
    }
}

TEST_P(EveryBackend, BucketizeOfEachType) {
    using enum DataType;
    for (const DataType type : {Float16, BFloat16, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64}) {
        SCOPED_TRACE(nameOf(type));
        Net net;
        const auto graph =
            net.finish({add(Bucketize{bitsOf(type) == 16}, {net.input({2, 11}, type), net.input({5}, type)})});
        // The ends of the type's range, and neighbours that a float32 would confuse.
        const auto most = static_cast<int64_t>(UINT64_MAX >> (64 - bitsOf(type) + (isSigned(type) ? 1 : 0)));
        const Sizes edges =
            isFloat(type) ? Sizes{-9, 0, 1, 2, 99} : Sizes{isSigned(type) ? -most : 0, 1, 3, most - 2, most - 1};
        std::vector<Tensor> inputs = inputsFor(*graph);
        inputs[1] = Tensor::ofIntegers(type, {5}, edges);
        for (int64_t i = 0; i < 15; ++i) inputs[0].setInteger(i, edges[i / 3] + i % 3 - 1);
        const auto session = open(graph);
        expectAllOnTarget(*session);
        expectRight(*session, inputs);
    }
}

TEST_P(EveryBackend, BucketizeOfQuantizedValuesIsOneKernel) {
    Net net;
    const Var x = (cast(net.input({5, 9}, DataType::UInt8), DataType::Float32) - 2) * 0.5;
    const Var boundaries = (cast(ascending(net, 6, DataType::Int8, -7, 2), DataType::Float32) + 3) * 0.25;
    EXPECT_THAT(expectMatchesInBothPrecisions(net.finish({add(Bucketize{}, {x, boundaries})})),
                ElementsAre("cast_sub_mul_bucketize"));
}

}  // namespace

}  // namespace minnow::impl::test
