#include "support/targets.hpp"

namespace minnow::impl::test {

namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::StartsWith;

/// Returns Arm Compute Library's activation functions, with parameters a and b that fp16 and bf16 cannot represent.
std::vector<std::function<Var(Var)>> activations() {
    static constexpr double kA = 1.2345678;
    static constexpr double kB = -0.3210987;
    const auto plain = [](Function function) { return [=](Var x) { return call(function, {x}); }; };
    const auto withA = [](Function function) { return [=](Var x) { return call(function, {x, x.scalar(kA)}); }; };
    return {plain(Function::Sigmoid),
            [](Var x) { return kA * tanh(kB * x); },
            relu,
            [](Var x) { return clip(x, 0, kA); },
            [](Var x) { return clip(x, kB, kA); },
            withA(Function::LeakyRelu),
            plain(Function::Softplus),
            withA(Function::Elu),
            plain(Function::Abs),
            [](Var x) { return x * x; },
            [](Var x) { return sqrt(abs(x) + 1); },
            [](Var x) { return kA * x + kB; },
            plain(Function::Identity),
            plain(Function::HardSwish),
            [](Var x) { return x * sigmoid(kA * x); },
            plain(Function::Gelu)};
}

Var sumOfActivations(Var x) {
    Var total = x;
    for (const auto& activation : activations()) total = total + activation(x);
    return total;
}

TEST_P(EveryBackend, EachActivationIsOneKernelWithAPartialStoreAtTheEdge) {
    for (const auto& activation : activations()) {
        Net net;
        EXPECT_EQ(expectMatchesReference(net.finish({activation(net.input({3, 7}) * 4)})).size(), 1);
    }
}

TEST_P(EveryBackend, AllActivationsFollowAnyKernelInItsLaunch) {
    const std::pair<const char*, std::function<Var(Net&, Var)>> anchors[] = {
        {"neg", [](Net& /*net*/, Var x) { return -x; }},
        {"conv", [](Net& net, Var x) { return conv(net, x, 7); }},
        {"depthwise", [](Net& net, Var x) { return conv(net, x, 6, 3, 1, 6); }},
        {"matmul", [](Net& net, Var x) { return matmul(x, net.weights({5, 7})); }},
        {"max_pool", [](Net& /*net*/, Var x) { return add(Pool{Pool::Kind::Max, {2, 2}, window()}, {x}); }},
        {"reduce_sum", [](Net& /*net*/, Var x) { return sum(x, {2}); }},
        {"concat", [](Net& /*net*/, Var x) { return concat({x, x}, 3); }},
    };
    for (const auto& [family, anchor] : anchors) {
        Net net;
        const Var y = sumOfActivations(anchor(net, stored(-net.input({1, 6, 4, 5}))));
        EXPECT_THAT(expectMatchesInBothPrecisions(net.finish({-stored(y)})),
                    ElementsAre("neg", AllOf(StartsWith(family), EndsWith("gelu_add")), "neg"));
    }
}

TEST_P(EveryBackend, ConvAddEluSoftplusIsOneLaunch) {
    Net net;
    const Var x = conv(net, net.input({1, 5, 6, 7}), 9, 3) + net.input({1, 9, 6, 7});
    const Var y = call(Function::Softplus, {call(Function::Elu, {x, x.scalar(1)})});
    EXPECT_THAT(expectMatchesInBothPrecisions(net.finish({y})), ElementsAre("conv_add_elu_softplus"));
}

}  // namespace

}  // namespace minnow::impl::test
