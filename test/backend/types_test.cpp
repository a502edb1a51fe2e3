#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {

namespace {

using enum DataType;

constexpr DataType kTypes[] = {Float32, Float16, BFloat16, Bool,   Int8,  UInt8,
                               Int16,   UInt16,  Int32,    UInt32, Int64, UInt64};

TEST_P(EveryBackend, ACastFromAndToEachType) {
    for (const DataType type : kTypes) {
        SCOPED_TRACE(nameOf(type));
        Net net;
        const Var x = net.input({3, 7}, type);
        const Var real = cast(abs(net.input({3, 7})) * 100, type);
        const Var whole = cast(net.input({3, 7}, Int64) * (isFloat(type) ? -77 : -0x123456789), type);
        expectMatchesReference(
            net.finish({cast(transpose(concat({x, real, whole}, 1), {1, 0}), isFloat(type) ? Float32 : Int64)}));
    }
}

TEST_P(EveryBackend, EveryFunctionOfIntegers) {
    using enum Function;
    const Sizes values{0,        1, -1, 2, 7, -13, 40, 127, INT32_MAX, INT32_MIN, 0x123456789abcd, -0x123456789abcd,
                       INT64_MAX};
    const int64_t count = std::ssize(values);
    for (const DataType type : {Int8, UInt32, Int64, UInt64}) {
        SCOPED_TRACE(nameOf(type));
        Net net;
        const Var a = net.input({count, 1}, type);
        const Var b = net.input({count}, type);
        Vars results;
        for (const Function function :
             {Add, Sub, Mul, Div, Mod, Fmod, Pow, Min, Max, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight})
            results.push_back(call(function, {a, b}));
        results.push_back(select(a < b, call(Sign, {a}), abs(-b)));
        results.push_back(cast(a <= b && !equal(a, b), type));
        const auto graph = net.finish({concat(results)});
        std::vector<Tensor> inputs;
        inputs.push_back(Tensor::ofIntegers(type, {count, 1}, values));
        inputs.push_back(Tensor::ofIntegers(type, {count}, values));
        const auto session = open(graph);
        expectAllOnTarget(*session);
        expectRight(*session, inputs);
    }
}

TEST_P(EveryGpu, AGemmOfIntegers) {
    Net net;
    expectMatchesReference(net.finish({matmul(net.input({2, 5, 9}, Int32), net.input({9, 3}, Int32))}));
}

TEST_P(EveryGpu, LowPrecisionHalvesTheActivations) {
    Net net;
    const auto graph = net.finish({mean(conv(net, relu(conv(net, net.input({1, 4, 16, 16}), 64)), 64), {2, 3})});
    const auto low = open(graph, {.isLowPrecision = true});
    expectAllOnTarget(*low);
    EXPECT_LT(low->usage().activationBytes, open(graph)->usage().activationBytes * 6 / 10);
    expectRight(*low, inputsFor(*graph), kLowTolerance);
}

}  // namespace

TEST_P(EveryGpu, LowPrecisionKeepsTheRangeOfSquaresMasksAndEpsilons) {
    const std::function<Var(Net&, Var)> builds[] = {
        [](Net& /*net*/, Var x) { return x / sqrt(add(Pool{Pool::Kind::Sum, {3, 3}, window(1, 1)}, {stored(x * x)})); },
        [](Net& /*net*/, Var x) { return sqrt(mean(reshape(x * x, {x.integers({2, -1})}), {1})); },
        [](Net& /*net*/, Var x) { return sqrt(abs(stored(matmul(x, moveAxis(x, 2, 3))))); },
        [](Net& net, Var x) { return stored(select(net.input({5}, Bool), x, x.scalar(-1e9))) * net.input({5}); },
        [](Net& /*net*/, Var x) { return 1 / stored(call(Function::Max, {-abs(x), x.scalar(1e-10)})); },
    };
    for (const auto& build : builds) {
        Net net;
        const auto graph = net.finish({build(net, stored(conv(net, net.input({1, 1, 4, 5}), 6) * 900))});
        const auto session = open(graph, {.isLowPrecision = true});
        expectAllOnTarget(*session);
        expectRight(*session, inputsFor(*graph), kLowTolerance);
    }
}

}  // namespace minnow::impl::test
