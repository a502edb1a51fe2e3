#include <random>

#include "support/guards.hpp"
#include "support/rig.hpp"

namespace minnow::impl::test {

namespace {

/// Grows a graph by seeded choices. Each step builds on a recent value, so that there are chains to fuse.
class RandomGraph {
public:
    explicit RandomGraph(uint32_t seed) : random_(seed) {
        values_.push_back(net_.input({1 + below(2), size(), size(), size()}));
    }

    std::shared_ptr<const Graph> finish(int steps) {
        for (int i = 0; i < steps; ++i) values_.push_back(step(values_.end()[-1 - below(std::min<int64_t>(2, i + 1))]));
        return net_.finish({values_.back(), values_.end()[-2], values_[1 + below(steps - 2)]});
    }

private:
    int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }
    int64_t size() { return std::array{1, 2, 3, 4, 5, 8, 9}[below(7)]; }
    static int64_t sizeOf(Var x, int64_t axis) { return x.shape()[axis].number(); }

    /// A value that broadcasts to x: an earlier one if there is any.
    Var partner(Var x) {
        for (const Var other : values_) {
            if (other.shape() == x.shape() && below(2) == 0) return other;
        }
        Sizes sizes = evaluate(x.shape());
        for (int64_t& each : sizes) each = below(2) == 0 ? 1 : each;
        return below(2) == 0 ? net_.weights(sizes) : net_.input(toShape(sizes));
    }

    Var unary(Var x) {
        return call(std::array{Function::Relu, Function::Tanh, Function::Neg, Function::Gelu}[below(4)], {x});
    }

    Var step(Var x) {
        const int64_t axis = below(4);
        const int64_t count = sizeOf(x, axis);
        Shape other = x.shape();
        other[axis] = size();
        switch (below(19)) {
            case 0:
            case 1: return unary(x);
            case 2: return x + partner(x);
            case 3: return x * partner(x);
            case 4: return select(net_.input(x.shape(), DataType::Bool), x, partner(x));
            case 5: return moveAxis(x, axis, below(4));
            case 6: return below(2) == 0 ? flip(x, axis) : slice(x, axis, count / 3, count, 1 + below(2));
            case 7: return reshape(x, {x.integers({sizeOf(x, 0), sizeOf(x, 3), sizeOf(x, 1), sizeOf(x, 2)})});
            case 8: return concat({unary(x), net_.input(other) * 2}, axis);
            case 9: return concat({x, unary(x), values_.back().shape() == x.shape() ? values_.back() : x}, axis);
            case 10:
                return reduce(std::array{Reduce::Kind::Mean, Reduce::Kind::Max, Reduce::Kind::LogSumExp}[below(3)], x,
                              {axis}) +
                       x;
            case 11: return conv(net_, x, size(), 1 + 2 * below(2), 1 + below(2));
            case 12: return conv(net_, x, sizeOf(x, 1), 3, 1, sizeOf(x, 1));
            case 13:
                return add(Pool{below(2) == 0 ? Pool::Kind::Max : Pool::Kind::Average, {3, 3}, window(1 + below(2), 1)},
                           {x});
            case 14:
                return below(2) == 0 ? matmul(x, net_.weights({sizeOf(x, 3), size()}))
                                     : matmul(tanh(x), moveAxis(x, 2, 3));
            case 15: return x + cast(add(ArgReduce{axis}, {net_.input(x.shape(), DataType::UInt8)}), DataType::Float32);
            case 16: return gather(x, axis, {net_.input({size()}, DataType::Int64) % static_cast<double>(count)});
            case 17: return pad(x, x.integers({0, 0, below(2), below(3), 0, below(2), 0, below(3)}), x.scalar(1));
            default: return add(Scan{axis}, {x});
        }
    }

    std::mt19937 random_;
    Net net_;
    Vars values_;
};

TEST_P(EveryBackend, RandomGraphsAreRightFusedAndUnfusedAndKeepToTheirMemory) {
    const uint32_t sample = backendOf(GetParam()) == "opencl" ? 2 : isGpu() ? 10 : 200;
    for (uint32_t seed = 0; seed < sample * (isExhaustive() ? 30 : 1); ++seed) {
        const auto graph = RandomGraph(seed).finish(10);
        for (const bool fuses : {true, false}) {
            SCOPED_TRACE(formatted("seed {}, {}", seed, fuses ? "fused" : "unfused"));
            auto backends = backendsFor(GetParam());
            backends[0] = withGuards(std::move(backends[0]));
            Session session(graph, std::move(backends), {.strict = true}, fuses);
            expectRight(session, inputsFor(*graph), 1e-4);
        }
    }
}

// Guards stand between kernels, and so keep them from being fused or run side by side.
TEST_P(EveryGpu, RandomGraphsAreRightOnFusedRoutesAndInAnyOrderThatTheirBarriersAllow) {
    const uint32_t sample = backendOf(GetParam()) == "opencl" ? 1 : 10;
    for (uint32_t seed = 0; seed < sample * (isExhaustive() ? 30 : 1); ++seed) {
        SCOPED_TRACE(formatted("seed {}", seed));
        const auto graph = RandomGraph(seed).finish(10);
        Session session = Rig(GetParam()).open(graph, {.route = "fused"});
        expectAllOnTarget(session);
        expectRight(session, inputsFor(*graph), 1e-4);
    }
}

}  // namespace

}  // namespace minnow::impl::test
