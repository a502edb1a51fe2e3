#include "support/allocations.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

TEST_P(EveryInstructionSet, ASteadyRunAllocatesNothing) {
    Net net;
    const Var x = relu(conv(net, conv(net, net.input({Dim::symbol("n"), 3, 16, 16}), 16, 3), 16, 3));
    const Var pooled = add(Pool{Pool::Kind::Average, {2, 2}, window(2)}, {conv(net, x, 16, 3, 1, 16)});
    const Var rows = reshape(concat({pooled, exp(pooled)}, 1), {x.size(0), x.integers({32, 64})});
    const Var scores = softmax(matmul(matmul(rows, net.weights({64, 64})), transpose(rows, {0, 2, 1})), -1);
    const Var best = add(ArgReduce{.axis = 2}, {scores});
    const auto graph = net.finish({add(Gather{0}, {net.weights({32, 5}), best}), add(Scan{.axis = 1}, {scores})});
    for (const bool isLow : {false, true}) {
        const auto session = open(graph, {.isLowPrecision = isLow});
        const int64_t atFirst = Allocations::made;
        session->run(inputsFor(*graph, {{"n", 2}}));
        const int64_t steady = Allocations::made;
        session->run();
        EXPECT_EQ(Allocations::made, steady);
        EXPECT_GT(steady, atFirst);
    }
}

}  // namespace
}  // namespace minnow::impl::test
