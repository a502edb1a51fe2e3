#include "converter/lowering/quantization.hpp"
#include "core/passes/passes.hpp"
#include "support/fenced.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

void expectRightInFencedMemory(const std::string& target, const Graph& given) {
    const auto graph = std::make_shared<const Graph>(simplified(given));
    Session session(graph, backendsFor(target));
    for (const bool isAtEnd : {false, true}) {
        const Fenced input(session.input(0).bytes(), isAtEnd);
        const Fenced output(session.output(0).bytes(), isAtEnd);
        session.bindInput(0, input.bytes());
        session.bindOutput(0, output.bytes());
        expectRight(session, inputsFor(*graph));
        EXPECT_EQ(session.input(0).data(), input.bytes().data());
        EXPECT_EQ(session.output(0).data(), output.bytes().data());
        session.bindInput(0, {});
        session.bindOutput(0, {});
    }
}

TEST_P(EveryBackend, NoKernelReachesPastTheAppsMemory) {
    for (const int kind : {0, 1, 2}) {
        for (const bool isInt8 : {false, true}) {
            Net net;
            Var x = net.input({1, 5, 5, 3}, isInt8 ? DataType::UInt8 : DataType::Float32);
            const auto scalingOf = [&](DataType type) {
                return TensorQuantParams{Var(net.builder(), net.builder().scalar(0.25)),
                                         Var(net.builder(), net.builder().scalar(0, type))};
            };
            const auto weights = [&](const Sizes& sizes) {
                return isInt8 ? dequantize(net.constant(seeded(sizes, 1, DataType::Int8)), scalingOf(DataType::Int8))
                              : net.weights(sizes);
            };
            if (isInt8) x = dequantize(x, scalingOf(DataType::UInt8));
            Window last = window();
            last.channelsLast = true;
            const Var y = kind == 0 ? matmul(x, weights({3, 7}))
                                    : add(Conv{last, kind == 1 ? 1 : 3}, {x, weights({3, kind == 1 ? 3 : 1, 3, 3})});
            expectRightInFencedMemory(GetParam(), *net.finish({y}));
        }
    }
}

}  // namespace
}  // namespace minnow::impl::test
