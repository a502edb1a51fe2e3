// Tests the passes that raise fast ops, by the graphs that they leave and by their results. test_spellings.py has the
// usual spellings, so these are mostly the details, and the near misses that must stay as they are.

#include <cmath>

#include "converter/merged_projections.hpp"
#include "core/composite/decompose.hpp"
#include "core/passes/passes.hpp"
#include "core/tensor/quantized_weights.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre, testing::IsEmpty, testing::SizeIs;

void expectSameResults(const std::shared_ptr<const Graph>& graph, const Graph& changed, const Bindings& sizes = {}) {
    Session before(graph, {});
    Session after(std::make_shared<const Graph>(changed), backendsFor("baseline"));
    before.run(inputsFor(*graph, sizes));
    after.run(inputsFor(*graph, sizes));
    for (size_t i = 0; i < graph->outputs.size(); ++i) expectClose(after.output(i), before.output(i));
}

/// Raises the graph, and checks that it computes the same results.
Graph raised(const std::shared_ptr<const Graph>& graph, const Bindings& sizes = {}) {
    Graph own = *graph;
    raiseFastOps(own);
    expectSameResults(graph, own, sizes);
    return own;
}

template <class Kind>
std::vector<Kind> opsIn(const Graph& graph) {
    std::vector<Kind> ops;
    for (const Node& node : graph.nodes) {
        if (const auto* op = std::get_if<Kind>(&node.op)) ops.push_back(*op);
    }
    return ops;
}

class RaisingAttention : public testing::Test {
protected:
    Var scores() const { return matmul(q, moveAxis(k, 2, 3)); }
    Var attend(Var given) const { return matmul(softmax(given, 3), v); }
    /// Returns a mask that shows the keys from `first` to `last` places after a query's index.
    Var band(int64_t first, int64_t last) {
        Sizes mask;
        for (int64_t i = 0; i < 30; ++i) mask.push_back(i % 6 - i / 6 >= first && i % 6 - i / 6 <= last ? 1 : 0);
        return net.constant(Tensor::ofIntegers(DataType::Bool, {5, 6}, mask));
    }

    Net net;
    Var q = net.input({2, 4, 5, 8});
    Var k = net.input({2, 4, 6, 8});
    Var v = net.input({2, 4, 6, 8});
};

TEST_F(RaisingAttention, NearMissesStay) {
    const Var shown = softmax(scores(), 3);
    const Var readTwice = scores();
    const Var hidden = net.input({5, 6}, DataType::Bool);
    const Graph graph = raised(net.finish({
        matmul(softmax(scores(), 2), v),
        matmul(logSoftmax(scores(), 3), v),
        matmul(softmax(scores(), 3) * net.input({6}), v),
        matmul(select(hidden, softmax(scores(), 3), 0), v),
        matmul(softmax(scores(), 3), net.weights({6, 8})),
        attend(scores() * net.input({6})),
        attend(1 / (scores() + 20)),
        attend(tanh(scores() + net.input({6}))),
        attend(tanh(scores()) * -2),
        attend(tanh(scores()) * net.input({4, 1, 1})),
        attend(maximum(scores(), 0)),
        attend(select(hidden, select(!hidden, scores(), -1), -2)),
        attend(reshape(moveAxis(scores(), 2, 3), {scores().sizes()})),
        attend(readTwice) + sum(readTwice, {3}),
        matmul(shown, v),
        shown,
    }));
    EXPECT_THAT(opsIn<Attention>(graph), IsEmpty());
}

TEST_F(RaisingAttention, AConstantBandBecomesTheWindow) {
    const Graph graph = raised(net.finish({
        attend(select(band(-9, 1), scores(), -1e9)),
        attend(scores() + select(band(-1, 2), q.scalar(0), -INFINITY)),
        attend(select(band(0, 0), scores(), -INFINITY)),
        attend(select(band(-9, 9), scores(), -1)),
    }));
    std::vector<Sizes> windows;
    for (const Attention& op : opsIn<Attention>(graph))
        windows.push_back({op.before, op.after, op.hasStarts ? 1 : 0, op.hasMask || op.hasBias ? 1 : 0});
    EXPECT_THAT(windows, ElementsAre(Sizes{-1, 0, 0, 0}, Sizes{2, 1, 0, 0}, Sizes{0, 0, 1, 0}, Sizes{-1, -1, 0, 0}));
}

TEST_F(RaisingAttention, ABandStaysAMaskIfItsFillMayShow) {
    const Var padding = select(net.input({2, 1, 1, 6}, DataType::Bool), q.scalar(0), -1e9);
    const Graph graph = raised(net.finish({
        attend(select(band(-9, 1), scores(), -3)),
        attend(select(band(-9, 1), scores(), 0)),
        attend(select(band(-9, -1), scores(), -1e30)),
        attend(select(band(-9, 1), scores(), -1e9) + padding * 1e20),
        attend(select(band(-9, 0) || band(2, 2), scores(), -INFINITY)),
    }));
    EXPECT_THAT(opsIn<Attention>(graph),
                testing::AllOf(SizeIs(5), testing::Each(testing::Field(&Attention::after, -1))));
}

TEST_F(RaisingAttention, TheResultIsQuantizedBeforeItsViews) {
    const Var step = q.scalar(0.125);
    const Var quants = add(Elementwise{Function::Quantize, DataType::UInt8}, {attend(scores()), step, q.scalar(128)});
    const Var y = mergeAxes(moveAxis(call(Function::Dequantize, {quants, step, q.scalar(128)}), 1, 2), 2, 4);
    const Graph graph = raised(net.finish({y}));
    EXPECT_THAT(opsIn<Attention>(graph), SizeIs(1));
    EXPECT_THAT(opsIn<Transpose>(graph), IsEmpty());
}

TEST(Raising, AttentionBroadcastsDynamicSizesAsItsPartsDo) {
    Net net;
    const auto input = [&](const char* batch, const Dim& rows, const Dim& columns) {
        return net.input({Dim::symbol(batch), 2, rows, columns});
    };
    const Var scores = matmul(input("a", Dim::symbol("q"), 8), input("b", 8, 6)) + input("c", Dim::symbol("r"), 6);
    const auto graph = net.finish({matmul(softmax(scores, 3), input("d", 6, 4))});
    for (const char* wide : {"a", "b", "c", "d", "q", "r"}) {
        Bindings sizes{{Dim::kUnbound, 1}};
        sizes[wide] = 3;
        const Graph after = raised(graph, sizes);
        EXPECT_THAT(opsIn<Attention>(after), SizeIs(1));
        EXPECT_THAT(opsIn<MatMul>(after), IsEmpty());
    }
}

TEST(Raising, AttentionTakesAnEmptyBatch) {
    Net net;
    const Var x = net.input({Dim::symbol("n"), 5, 8});
    const auto graph = net.finish({matmul(softmax(matmul(x, moveAxis(x, 1, 2)), 2), x)});
    EXPECT_THAT(opsIn<Attention>(raised(graph, {{"n", 0}})), SizeIs(1));
}

TEST(Raising, WindowsOfAnImageHaveAMaskEach) {
    Net net;
    const auto windows = [&] { return mergeAxes(net.input({Dim::symbol("n"), 3, 2, 5, 8}), 0, 2); };
    const Var scores = matmul(windows(), moveAxis(windows(), 2, 3)) + net.weights({2, 5, 5});
    const Var masked = mergeAxes(splitAxis(scores, 0, {-1, 3}) + net.weights({3, 1, 5, 5}), 0, 2);
    const Graph graph = raised(net.finish({matmul(softmax(masked, 3), windows())}), {{"n", 2}});
    EXPECT_THAT(opsIn<Attention>(graph), SizeIs(1));
}

TEST(Raising, ANodeThatBindsASizeStays) {
    Net net;
    const Var x = net.input({2, 6, 8});
    const Var sizes = toInteger(net.input({3}) * 0) + x.integers({2, 6, 6});
    const Var scores = reshape(matmul(x, moveAxis(x, 1, 2)), {sizes});
    const Var y = matmul(softmax(scores, 2), x);
    raised(net.finish(
        {y, expand(x.scalar(1), {scores.sizes()}), expand(x.scalar(1), {reshape(scores, {sizes}).sizes()})}));
}

TEST(Raising, EachDecompositionIsRaisedAgain) {
    Net net;
    const Dim length = Dim::symbol("n");
    const Var x = net.input({2, 4, length, 8});
    const Var kv = net.input({2, 2, length + 3, 8}, DataType::Float16);
    const Var table = net.input({length, 2});
    const auto graph = net.finish({
        add(Attention{.scale = 0.5, .softCap = 2, .before = 2, .after = 0, .zeroesNaN = true}, {x, kv, kv}),
        add(Norm{{1, 2, 3}, 0.1, true, 2, 1}, {x}),
        add(Norm{{3}, 0.1, false}, {x}),
        add(Softmax{1}, {x}),
        add(Softmax{2, true}, {x}),
        add(Rope{4, true}, {x, net.input({length, 4}), net.input({length, 4})}),
        add(Rope{2}, {x, table, table}),
    });
    const Graph again = raised(specialized(graph, false, [](const Graph&, const Node&) { return false; }), {{"n", 5}});
    std::vector<std::string_view> names;
    for (const Node& node : again.nodes) {
        if (!again.isShapeArithmetic(node)) names.push_back(nameOf(node.op));
    }
    EXPECT_THAT(names, ElementsAre("Attention", "Norm", "Norm", "Softmax", "Softmax", "Rope", "Rope"));
}

TEST(Raising, NearMissesOfNormsAndSoftmaxStay) {
    Net net;
    const Var x = net.input({4, 4, 4});
    const auto over = [](Var top, Var spread, const Axes& axes) {
        return top / sqrt(mean(spread * spread, axes) + 0.1);
    };
    const Var centered = x - mean(x, {2});
    const Var elsewhere = x - mean(x, {1});
    const Var powers = exp(x - largest(x, {1}));
    const Graph graph = raised(net.finish({
        over(x, x - mean(x, {2}), {2}),
        over(x - mean(x, {2}), x, {2}),
        over(x - mean(x, {1}), x - mean(x, {2}), {2}),
        over(x - mean(x, {2}) * 2, x - mean(x, {2}), {2}),
        x / sqrt(mean(x * x, {2}, false) + 0.1),
        x / sqrt(largest(x * x, {2}) + 0.1),
        centered / (sqrt(mean(centered * centered, {2})) + 0.1),
        elsewhere / sum(exp(elsewhere), {1}),
        powers / sum(powers, {2}),
    }));
    EXPECT_THAT(opsIn<Norm>(graph), IsEmpty());
    EXPECT_THAT(opsIn<Softmax>(graph), IsEmpty());
}

TEST(Raising, ATinyFloorOfTheVarianceIsNotZero) {
    Net net;
    const Var x = net.input({4, 1});
    const auto normalized = [&](double floor) {
        const Var center = mean(x, {1});
        return (x - center) / sqrt(maximum(mean(x * x, {1}) - center * center, floor));
    };
    EXPECT_THAT(opsIn<Norm>(raised(net.finish({normalized(1e-7)}))), IsEmpty());
}

TEST(Raising, AGroupNormNeedsWholeChannelsAndNoScale) {
    Net net;
    const Var x = net.input({2, 6, 4});
    const auto normalized = [&](int64_t groups) {
        return normalize(reshape(x, {x.integers({2, groups, -1})}), {2}, 0.1).y;
    };
    const Graph graph = raised(
        net.finish({reshape(normalized(4), {x.sizes()}), reshape(normalized(3) * net.weights({3, 1}), {x.sizes()}),
                    reshape(normalized(3), {x.sizes()})}));
    const auto hasGroups = [](int64_t groups) { return testing::Field(&Norm::groups, groups); };
    EXPECT_THAT(opsIn<Norm>(graph), ElementsAre(hasGroups(1), hasGroups(1), hasGroups(3)));
}

TEST(Raising, NearMissesOfRopeStay) {
    Net net;
    const Var x = net.input({3, 8});
    const auto turned = [&](Var joined) { return x * net.weights({3, 8}) + joined * net.weights({3, 8}); };
    const Graph graph = raised(net.finish({
        turned(concat({-slice(x, 1, 0, 4), slice(x, 1, 4, 8)}, 1)),
        turned(concat({-slice(x, 1, 3, 7), slice(x, 1, 0, 4)}, 1)),
        turned(concat({-slice(x, 1, 1, 8, 2), slice(x, 1, 0, 8, 2)}, 1)),
        turned(mergeAxes(stack({-slice(x, 1, 4, 8), slice(x, 1, 0, 4)}, 2), 1, 3)),
        turned(reshape(concat({-slice(x, 1, 4, 8), slice(x, 1, 0, 4)}, 0), {x.sizes()})),
        turned(concat({-slice(net.input({3, 8}), 1, 4, 8), slice(x, 1, 0, 4)}, 1)),
    }));
    EXPECT_THAT(opsIn<Rope>(graph), IsEmpty());
}

/// Returns the number of MatMuls after the merge, and checks the results.
size_t gemmsAfterMerging(const std::shared_ptr<const Graph>& graph) {
    const Graph merged = withProjectionsMerged(*graph);
    expectSameResults(graph, reloaded(merged));
    EXPECT_LE(fileOf(merged).size(), fileOf(*graph).size() + 1024);
    return opsIn<MatMul>(merged).size();
}

TEST(MergedProjections, WeightsKeepTheirStoredForm) {
    const auto shared = [](Tensor x) { return std::make_shared<const Tensor>(std::move(x)); };
    for (const DataType type : {DataType::Float16, DataType::Int8, DataType::UInt4}) {
        for (const bool isTransposed : {false, true}) {
            Net net;
            const Var x = net.input({3, 64});
            Vars heads;
            for (const int64_t columns : {64, 32, 48}) {
                const auto matrix = [&](int64_t rows, DataType stored) {
                    return shared(seeded(isTransposed ? Sizes{columns, rows} : Sizes{rows, columns}, columns, stored));
                };
                QuantizedWeights weights{matrix(64, type), nullptr, nullptr, isTransposed ? 1 : 0, 32, isTransposed};
                if (type != DataType::Float16) weights.scales = matrix(2, DataType::Float32);
                if (type == DataType::UInt4) weights.zeros = matrix(2, type);
                const Var y = matmul(x, net.constant(Tensor::ofQuantized(weights)));
                heads.push_back(splitAxis(columns == 32 ? y : y + net.weights({columns}), 1, {4, -1}));
            }
            EXPECT_EQ(gemmsAfterMerging(net.finish(heads)), 1);
        }
    }
}

TEST(MergedProjections, AGemmStaysForItsEpilogueOrItsTiedWeights) {
    Net net;
    const Var x = net.input({3, 64});
    const Var tied = net.weights({64, 64});
    const auto project = [&](Var from, Var weights) { return splitAxis(matmul(from, weights), 1, {4, -1}); };
    const Var gated = relu(matmul(x, net.weights({64, 64}))) * matmul(x, net.weights({64, 64}));
    EXPECT_EQ(
        gemmsAfterMerging(net.finish({gated, project(x, tied), project(x, net.weights({64, 64})), project(-x, tied)})),
        5);
}

TEST(MergedProjections, LayersThatShareAllTheirWeightsShareTheMergedOnes) {
    Net net;
    const Vars weights{net.weights({64, 64}), net.weights({64, 64})};
    Vars heads;
    for (const Var x : {net.input({3, 64}), net.input({5, 64})}) {
        for (const Var matrix : weights) heads.push_back(splitAxis(matmul(x, matrix), 1, {4, -1}));
    }
    EXPECT_EQ(gemmsAfterMerging(net.finish(heads)), 2);
}

}  // namespace
}  // namespace minnow::impl::test
