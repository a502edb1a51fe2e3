#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre;

TEST_P(EveryBackend, EveryScalarFunctionOnOrdinaryAndSpecialValues) {
    const std::vector<double> values{0, 1, -1, 0.5, -2.5, 3.5, 1e-4, -0.3, 7, -20, 30, NAN, 2};
    for (int i = 0; i < std::ssize(kFunctions); ++i) {
        const FunctionInfo& info = kFunctions[i];
        if (info.signature != Signature::Uniform) continue;
        SCOPED_TRACE(info.name);
        Net net;
        const int64_t count = std::ssize(values);
        Vars arguments{net.input({count})};
        for (const double other : {2.0, 3.0}) {
            if (std::ssize(arguments) < info.arity) arguments.push_back(arguments[0].scalar(other));
        }
        const auto graph = net.finish({call(static_cast<Function>(i), arguments)});
        std::vector<Tensor> inputs;
        inputs.push_back(Tensor::ofReals(DataType::Float32, {count}, values));
        const auto session = open(graph);
        Session reference(graph, {});
        session->run(inputs);
        reference.run(inputs);
        expectAllOnTarget(*session);
        for (int64_t j = 0; j < count; ++j) {
            const auto expected = static_cast<float>(reference.output(0).real(j));
            const float tolerance = std::isfinite(expected) ? 1e-5F * std::abs(expected) + 1e-7F : 0;
            EXPECT_THAT(session->output(0).data<float>()[j], testing::NanSensitiveFloatNear(expected, tolerance))
                << "at " << values[j];
        }
    }
}

TEST_P(EveryBackend, AChainWithBroadcastsIsOneKernel) {
    Net net;
    const Var y = (net.input({2, 1, 5, 1}) * net.input({3, 1, 7}) + net.input({})) / (net.weights({5, 7}) + 3);
    EXPECT_THAT(expectMatchesReference(net.finish({y})), ElementsAre("mul_add_div"));
}

TEST_P(EveryBackend, RanksZeroAndEight) {
    Net net;
    const Var scalar = exp(net.input({}));
    const Var high = transpose(net.input({2, 1, 3, 2, 1, 2, 3, 2}), {7, 2, 5, 0, 1, 6, 4, 3});
    expectMatchesReference(net.finish({scalar, high * scalar}));
}

TEST_P(EveryBackend, EmptyTensors) {
    Net net;
    const Var empty = relu(net.input({2, 0, 3}));
    expectMatchesReference(net.finish({empty, concat({empty, net.input({2, 2, 3})}, 1)}));
}

TEST_P(EveryBackend, ViewsNeedNoKernel) {
    Net net;
    const Var x = net.input({4, 9, 10});
    const Var backwards = add(Slice{{1, 2}, {-2, 3}}, {x, x.integers({-1, 1}), x.integers({-100, 100})});
    const Var y = add(Expand{}, {transpose(backwards, {2, 0, 1}), x.integers({2, 1, 1, 1})});
    EXPECT_THAT(expectMatchesReference(net.finish({relu(y)})), ElementsAre("relu"));
}

TEST_P(EveryBackend, AnOutputMayBeAnInputAConstantOrRepeated) {
    Net net;
    const Var x = net.input({3, 5});
    const Var y = relu(x);
    expectMatchesReference(net.finish({x, net.weights({2}), y, y, reshape(y, {x.integers({15})})}));
}

TEST_P(EveryBackend, SineAndCosineOfLargePhases) {
    Net net;
    const Var x = net.input({501}) * 0x1p23;
    expectMatchesReference(net.finish({call(Function::Sin, {x}), call(Function::Cos, {x / 1024})}));
}

}  // namespace
}  // namespace minnow::impl::test
