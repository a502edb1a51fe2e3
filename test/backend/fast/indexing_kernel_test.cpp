// The CPU's kernels that compare, accumulate or move elements by index, and the host's NonZero and Dft.

#include <cmath>
#include <complex>
#include <numbers>

#include "core/ops/reference/kernels.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

class Indexing : public EveryInstructionSet {
protected:
    /// Compares on inputs whose floats are as seeded, then mostly equal, and then sprinkled with special values.
    static void expectRightOnAwkwardFloats(const std::shared_ptr<const Graph>& graph, const std::string& kernel) {
        const auto session = open(graph);
        expectAllOnTarget(*session);
        EXPECT_THAT(kernelNames(*session), testing::Contains(testing::HasSubstr(kernel)));
        std::vector<Tensor> inputs = inputsFor(*graph);
        Tensor& x = inputs[0];
        expectRight(*session, inputs);
        for (int64_t i = 0; i < x.count(); ++i) x.setReal(i, std::round(x.real(i) * 2));
        expectRight(*session, inputs);
        constexpr double kSpecial[] = {NAN, INFINITY, -INFINITY, -0.0, -NAN};
        for (int64_t i = 0; i < x.count(); i += 37) x.setReal(i, kSpecial[i % 5]);
        expectRight(*session, inputs);
    }

    /// Returns a view of an input of this shape, whose memory has `axis` innermost.
    static Var withInnermost(Net& net, const Shape& shape, int64_t axis, DataType type = DataType::Float32) {
        Shape stored = shape;
        stored.erase(stored.begin() + axis);
        stored.push_back(shape[axis]);
        return moveAxis(net.input(stored, type), -1, axis);
    }

    /// Returns indices from -size to size - 1.
    static Var indicesInto(Net& net, int64_t size, const Shape& shape) {
        return cast(floor(net.input(shape) * (static_cast<double>(size) - 0.01)), DataType::Int64);
    }
};

INSTANTIATE_TEST_SUITE_P(Cpu, Indexing, testing::ValuesIn(cpuTargets()), [](const auto& test) { return test.param; });

TEST_P(Indexing, ArgReduceInEachLayout) {
    for (const int64_t size : {1, 3, 9, 21, 1100}) {
        for (const int64_t innermost : {1, 2}) {
            Net net;
            const Var x = withInnermost(net, {2, size, 19}, innermost);
            const Var strided = slice(x, 2, x.integer(0), x.integer(kEnd), 2);
            expectRightOnAwkwardFloats(
                net.finish({add(ArgReduce{1}, {x}), add(ArgReduce{1, false, true}, {x}) * 2,
                            add(ArgReduce{1, true, true}, {-strided}), add(ArgReduce{1, false}, {strided})}),
                "argmax");
        }
    }
}

TEST_P(Indexing, TopKOfFewAndOfMany) {
    for (const auto& [size, k] : {std::pair(1, 1), {21, 3}, {100, 1}, {700, 20}, {3000, 400}, {531, 531}}) {
        for (const int64_t innermost : {1, 2}) {
            Net net;
            const Var x = withInnermost(net, {2, size, 3}, innermost);
            expectRightOnAwkwardFloats(
                net.finish({add(TopK{1}, {x, x.integers({k})}), add(TopK{1, false}, {x, x.integers({k})}) + 1}),
                "top_k");
        }
    }
}

TEST_P(Indexing, ScanOnEachAxisInEachType) {
    for (const DataType type : {DataType::Float32, DataType::Int32, DataType::Int64}) {
        for (const int64_t axis : {0, 1, 2}) {
            Net net;
            const Shape shape{3, Dim::symbol("n"), Dim::symbol("m")};
            const Var x = withInnermost(net, shape, 1, type);
            const Var y = net.input(shape, type);
            expectMatchesReference(
                net.finish({add(Scan{axis}, {x}), add(Scan{axis}, {y}), add(Scan{axis, true}, {y}),
                            cast(add(Scan{axis, false, true}, {x}) + y, DataType::Float32)}),
                {{{"n", 2100}, {"m", 2}}, {{"n", 5}, {"m", 531}}, {{"n", 1}, {"m", 1}}, {{"n", 0}, {"m", 5}}});
        }
    }
}

TEST_P(Indexing, ScanKeepsInfinitiesAndNan) {
    for (const int64_t axis : {0, 1}) {
        Net net;
        expectRightOnAwkwardFloats(net.finish({add(Scan{axis}, {net.input({45, 51})})}), "cumulative_sum");
    }
}

TEST_P(Indexing, GatherAndScatterElementsOnEachAxis) {
    for (const int64_t axis : {0, 1, 2}) {
        for (const bool isExpanded : {false, true}) {
            Net net;
            const Sizes sizes{9, 31, 70};
            const Var x = withInnermost(net, toShape(sizes), isExpanded ? 2 : 1);
            const Var updates = net.input({8, 31, 69});
            Shape shape = isExpanded ? Shape(3, 1) : updates.shape();
            shape[axis] = updates.shape()[axis];
            const Vars indices = elementIndices(expand(indicesInto(net, sizes[axis], shape), {updates.sizes()}), axis);
            expectMatchesReference(net.finish({relu(gather(x, 0, indices)), scatter(x, 0, indices, updates),
                                               scatter(x, 0, indices, updates, Function::Add) * x,
                                               scatter(x, 0, indices, updates, Function::Max) < x}));
        }
    }
}

TEST_P(Indexing, ScatterOfRowsIntoADynamicTensor) {
    for (const DataType type : {DataType::Float32, DataType::UInt8, DataType::Int64}) {
        Net net;
        const Var x = net.input({2, 101, Dim::symbol("n")}, type);
        const Var rows = indicesInto(net, 101, {Dim::symbol("m")});
        const Var updates = net.input({2, Dim::symbol("m"), Dim::symbol("n")}, type);
        expectMatchesReference(net.finish({scatter(x, 1, {rows}, updates),
                                           concat({-x, scatter(x, 1, {rows}, updates, Function::Add)}, 2)}),
                               {{{"n", 37}, {"m", 150}}, {{"n", 1}, {"m", 3000}}, {{"n", 5}, {"m", 0}}});
    }
}

TEST_P(Indexing, ConstantIndicesThatAreLinearOrNearlySo) {
    for (const Sizes& values : {Sizes{0, 1, 2, 3, 2, 3, 4, 5},
                                {7, 6, 5, 4, 3, 2, 1, 0},
                                {0, 1, 2, 3, 2, 3, 4, 6},
                                {1, 0, -1, -2, 1, 0, -1, -2}}) {
        Net net;
        const Var x = net.input({600, 8});
        const Var indices = net.constant(Tensor::ofIntegers(DataType::Int64, {2, 4}, values));
        expectMatchesReference(
            net.finish({gather(x, 1, {indices}), scatter(x, 1, {indices}, net.input({600, 2, 4}), Function::Add)}));
    }
}

TEST_P(Indexing, ALinearIndexOutOfRangeIsAnError) {
    for (const bool scatters : {false, true}) {
        Net net;
        const Var x = net.input({Dim::symbol("n"), 3000});
        const Var indices = x.integers({1, 3, 5});
        const auto graph = net.finish({scatters ? scatter(x, 0, {indices}, x.scalar(1)) : gather(x, 0, {indices})});
        const auto session = open(graph);
        EXPECT_THAT([&] { session->run(inputsFor(*graph, {{"n", 5}})); }, failsWith("the index 5 is outside"));
        expectRight(*session, inputsFor(*graph, {{"n", 6}}));
    }
}

TEST_P(Indexing, PadInEachModeAndLayout) {
    for (const Pad::Mode mode : {Pad::Mode::Fill, Pad::Mode::Edge, Pad::Mode::Reflect, Pad::Mode::Wrap}) {
        for (const int64_t innermost : {0, 2}) {
            Net net;
            const Var x = withInnermost(net, {7, 23, 61}, innermost);
            expectMatchesReference(net.finish({relu(pad(x, x.integers({0, -2, 3, 0, 30, 2}), x.scalar(9), mode))}));
        }
    }
}

TEST_P(Indexing, PoolIndicesInEachLayout) {
    const Window ceiled{{2, 3}, {1, 2}, {1, 2, 1, 0}, Window::Padding::Explicit, true};
    const Window same{{2}, {1}, {0, 0}, Window::Padding::SameBefore};
    const Window deep{{1, 2, 1}, {2, 1, 1}, {1, 0, 1, 0, 1, 1}};
    for (const auto& [kernel, window] : {std::pair(Sizes{3, 3}, ceiled), {Sizes{4}, same}, {Sizes{2, 2, 3}, deep}}) {
        for (const int64_t innermost : {1, 2}) {
            Net net;
            Shape shape{2, 19, 9, 7, 3};
            shape.resize(2 + kernel.size());
            const Var x = withInnermost(net, shape, innermost);
            // The maxima are constants, so that many windows have several matches and some have none.
            const Shape pooled = add(Pool{Pool::Kind::Max, kernel, window}, {net.weights(evaluate(shape))}).shape();
            const Var maxima = round(net.weights(evaluate(pooled)) * 2);
            expectRightOnAwkwardFloats(net.finish({addFast(PoolIndices{kernel, window}, {x, maxima}) + 1}),
                                       "pool_indices");
        }
    }
}

TEST_P(Indexing, IntegerMatMulWraps) {
    Net net;
    const Var a = net.input({2, 1, Dim::symbol("m"), Dim::symbol("k")}, DataType::Int32) * 1234567;
    const Var b = withInnermost(net, {3, Dim::symbol("k"), 37}, 1, DataType::Int32) - 2;
    expectMatchesReference(net.finish({matmul(a, b * 1001) + 1}),
                           {{{"m", 67}, {"k", 131}}, {{"m", 1}, {"k", 3}}, {{"m", 2}, {"k", 0}}});
}

TEST_P(Indexing, CastsRoundAndSaturateAsTheReferenceDoes) {
    Net net;
    const Var x = net.input({3001});
    Vars results{cast(net.input({3001}, DataType::Float16), DataType::Float32)};
    for (const DataType type : {DataType::Float16, DataType::Bool, DataType::Int32, DataType::Int64})
        results.push_back(cast(x, type));
    const auto graph = net.finish(results);
    std::vector<Tensor> inputs = inputsFor(*graph);
    for (int i = 0; i < 3001; ++i) {
        // The values have few bits, so that some are ties, and only the last ones are beyond int32.
        inputs[0].setReal(i, std::ldexp(std::round(inputs[0].real(i) * 4096), i < 2500 ? i % 50 - 40 : i % 70));
        inputs[1].data<uint16_t>()[i] = static_cast<uint16_t>(i * 22);
    }
    inputs[0].setReal(2998, NAN);
    inputs[0].setReal(2999, -INFINITY);
    expectRight(*open(graph), inputs, 0);
}

TEST_P(Indexing, FmodIsExact) {
    Net net;
    const auto graph = net.finish({call(Function::Fmod, {net.input({999}), net.input({999})})});
    std::vector<Tensor> inputs = inputsFor(*graph);
    for (int i = 0; i < 999; ++i) inputs[0].setReal(i, std::ldexp(inputs[0].real(i), i / 32));
    inputs[1].setReal(3, INFINITY);
    inputs[1].setReal(40, 0);
    expectRight(*open(graph), inputs, 0);
}

TEST(HostOps, DftFollowsItsDefinitionAtAnyLength) {
    for (const int64_t size : {1, 2, 8, 60, 47, 106, 243}) {
        for (const bool inverse : {false, true}) {
            const Tensor x = seeded({size, 2}, 1);
            Tensor expected(DataType::Float32, {size, 2});
            const double step = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(size);
            for (int64_t k = 0; k < size; ++k) {
                std::complex<double> sum;
                for (int64_t i = 0; i < size; ++i)
                    sum += std::complex(x.real(2 * i), x.real(2 * i + 1)) *
                           std::polar(1.0, step * static_cast<double>(i * k));
                sum /= inverse ? static_cast<double>(size) : 1;
                expected.setReal(2 * k, sum.real());
                expected.setReal(2 * k + 1, sum.imag());
            }
            expectClose(reference::compute(Dft{inverse}, std::array{&x}), expected, 1e-6);
        }
    }
}

TEST(HostOps, NonZeroTakesNanAndSkipsANegativeZero) {
    for (const DataType type : {DataType::Float16, DataType::Float32, DataType::Float64}) {
        const Tensor x = Tensor::ofReals(type, {2, 2, 2}, {0, NAN, -0.0, 0, -1, 0, 2, 0});
        Tensor y(DataType::Int64);
        reference::run(NonZero{}, std::array{&x}, y);
        EXPECT_THAT(y.integers(), testing::ElementsAre(0, 1, 1, 0, 0, 1, 1, 0, 0));
    }
}

}  // namespace
}  // namespace minnow::impl::test
