// Tests the CPU's Resize, GridSample and RoiAlign beside their decompositions, in both layouts and at awkward data.

#include <cmath>

#include "converter/lowering/resize.hpp"
#include "support/quantized.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::Contains;
using testing::ElementsAre;

/// Resizes the axes from `first` on to these sizes.
Var resizedTo(Var x, int64_t first, const Sizes& sizes, Interpolation kind, bool antialiases = false) {
    std::vector<ResizeAxis> axes;
    for (const int64_t size : sizes) axes.push_back(ResizeAxis::to(x.integers({size}), x, first++));
    return resize(x, axes, {Mapping::HalfPixel, {kind}, antialiases});
}

Var upsampledTwice(Var x, Interpolation kind) {
    const Var two = x.constant(Tensor::ofReals(DataType::Float32, {1}, {2}));
    return resize(x, {ResizeAxis::by(two, x, 2), ResizeAxis::by(two, x, 3)},
                  {Mapping::Asymmetric, {kind, Rounding::Down}});
}

TEST_P(EveryInstructionSet, ResizeInEachLayoutWithEachFilter) {
    struct Case {
        Shape shape;
        int64_t first;
        Sizes sizes;
    };
    const Case cases[] = {
        {{2, 2, 5, 37}, 2, {11, 70}},
        {{1, 2, 23, 90}, 2, {5, 19}},
        {{1, 4, 9, 3}, 1, {9, 20}},
        {{2, 13, 11, 21}, 1, {4, 5}},
        {{1, 3, 2, 70}, 1, {4, 5}},
        {{1, 5, 6, 5}, 1, {8}},
        {{3, 7, 9}, 1, {4}},
        {{40}, 0, {17}},
        {{1, 2, 3, 4, 5}, 2, {5, 3, 18}},
        {{1, 1, 1, 1}, 2, {3, 3}},
    };
    for (const auto& [shape, first, sizes] : cases) {
        for (const auto kind : {Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic}) {
            SCOPED_TRACE(formatted("{} to {}, filter {}", toText(shape), toText(sizes), static_cast<int>(kind)));
            Net net;
            const Var y = resizedTo(net.input(shape), first, sizes, kind, kind == Interpolation::Cubic);
            EXPECT_THAT(expectMatchesReference(net.finish({y})), ElementsAre("resize"));
        }
    }
}

TEST_P(EveryInstructionSet, NearestResizeTakesAnyType) {
    for (const DataType type : {DataType::UInt8, DataType::Float16, DataType::Int32, DataType::Int64}) {
        for (const int64_t channels : {1, 3, 19}) {
            Net net;
            const Var y = resizedTo(net.input({1, 3, 10, channels}, type), 1, {7, 21}, Interpolation::Nearest);
            EXPECT_THAT(expectMatchesReference(net.finish({y})), ElementsAre("resize"));
        }
    }
}

TEST_P(EveryInstructionSet, ResizeReadsViewsAndWritesIntoAConcatWithAnEpilogue) {
    for (const auto kind : {Interpolation::Nearest, Interpolation::Linear}) {
        Net net;
        const Var x = slice(flip(net.input({1, 9, 6, 14}), 2), 3, 1, kEnd, 2);
        const Var other = conv(net, net.input({1, 2, 12, 14}), 3);
        const Var y = relu(upsampledTwice(x, kind) + net.input({1, 9, 12, 14}));
        EXPECT_THAT(expectMatchesReference(net.finish({conv(net, concat({other, y}, 1), 2)})),
                    ElementsAre(testing::StartsWith("conv"), "resize_add_relu", testing::StartsWith("conv")));
    }
}

TEST_P(EveryInstructionSet, ResizeStartsAChainAtDynamicSizes) {
    Net net;
    const Var x = conv(net, net.input({Dim::symbol("n"), 2, Dim::symbol("h"), Dim::symbol("w")}), 24);
    const auto graph = net.finish({largest(upsampledTwice(x, Interpolation::Linear), {1})});
    EXPECT_THAT(expectMatchesReference(graph, {{{"n", 2}, {"h", 3}, {"w", 5}}, {{"n", 1}, {"h", 31}, {"w", 47}}}),
                ElementsAre(testing::StartsWith("conv"), "resize", "reduce_max"));
}

TEST_P(EveryInstructionSet, NoRunComputesTheTablesOfAResize) {
    for (const auto kind : {Interpolation::Nearest, Interpolation::Linear}) {
        Net net;
        const Var x = net.input({1, Dim::symbol("h"), Dim::symbol("w")});
        EXPECT_THAT(expectMatchesReference(net.finish({resizedTo(x, 1, {3, 70}, kind, kind == Interpolation::Linear)}),
                                           {{{"h", 20}, {"w", 150}}, {{"h", 2}, {"w", 9}}}),
                    ElementsAre("resize"));
    }
    Net net;
    const auto graph = net.finish({resizedTo(net.input({100}), 0, {70000}, Interpolation::Nearest)});
    EXPECT_THAT(kernelNames(*open(graph)), ElementsAre("resize"));
}

TEST_P(EveryInstructionSet, ResizeClampsAnyStartsAndKeepsNonFiniteValues) {
    Net net;
    const Vars inputs{net.input({2, 6, 40}), net.input({5}, DataType::Int32), net.input({5, 3}),
                      net.input({20}, DataType::Int32), net.input({20, 2})};
    const auto graph = net.finish({add(Resize{{1, 2}}, inputs)});
    std::vector<Tensor> data = inputsFor(*graph);
    data[0].setReal(42, INFINITY);
    data[0].setReal(300, NAN);
    for (const size_t table : {1, 3}) {
        data[table].setInteger(1, INT32_MAX);
        data[table].setInteger(3, INT32_MIN);
    }
    expectRight(*open(graph), data);
}

TEST_P(EveryInstructionSet, NearestResizeStaysInInt8) {
    Net net;
    const Var x = inInt8(quantizedConv(net, inInt8(net.input({1, 4, 5, 6}), -6), 20, 1, window()), -4);
    const Var y = quantizedConv(net, inInt8(upsampledTwice(x, Interpolation::Nearest), -4), 3, 1, window());
    EXPECT_THAT(expectMatchesReference(converted(net, {y})), Contains("resize"));
}

TEST_P(EveryInstructionSet, GridSampleInEachMode) {
    int count = 0;
    for (const auto kind : {Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic}) {
        for (const auto border : {Border::Zeros, Border::Edge, Border::Reflect, Border::Symmetric}) {
            for (const int64_t channels : {3, 7}) {
                const GridSample op{kind, border, count % 3 == 0, static_cast<Rounding>(count % 5)};
                SCOPED_TRACE(count++);
                Net net;
                const Var y = add(op, {net.input({2, channels, 5, 6}), stored(net.input({2, 3, 7, 2}) * 2)});
                EXPECT_THAT(expectMatchesReference(net.finish({relu(y)})), ElementsAre("mul", "grid_sample_relu"));
            }
        }
    }
}

TEST_P(EveryInstructionSet, GridSampleOnOneToThreeAxesAndViews) {
    for (const Shape& shape : {Shape{2, 1, 9}, {2, 70, 9}, {2, 2, 3, 4, 5}, {2, 5, 3, 4, 5}, {2, 2, 6, 7}}) {
        Net net;
        Shape planes(shape.size(), 3);
        planes[0] = 2;
        planes[1] = std::ssize(shape) - 2;
        planes.back() = Dim::symbol("w");
        const Var grid = moveAxis(flip(net.input(planes), 2), 1, -1);
        const auto graph = net.finish({add(GridSample{}, {flip(net.input(shape), 2), grid})});
        EXPECT_THAT(expectMatchesReference(graph, {{{"w", 1}}, {{"w", shape.size() == 5 ? 17 : 101}}}),
                    ElementsAre("grid_sample"));
    }
}

TEST_P(EveryInstructionSet, GridSampleTakesAnyCoordinates) {
    for (const auto border : {Border::Zeros, Border::Edge, Border::Reflect}) {
        Net net;
        const auto graph = net.finish(
            {add(GridSample{Interpolation::Linear, border}, {net.input({1, 2, 4, 5}), net.input({1, 4, 5, 2})})});
        std::vector<Tensor> data = inputsFor(*graph);
        int64_t at = 0;
        for (const float odd : {NAN, INFINITY, -INFINITY, border == Border::Reflect ? 100 : -1e30F})
            data[1].setReal(at += 3, odd);
        expectRight(*open(graph), data);
    }
}

std::shared_ptr<const Graph> roiAlignGraph(const RoiAlign& op, int64_t channels) {
    Net net;
    const Var x = net.input({5, channels, 9, 11});
    const Var boxes = net.input({Dim::symbol("k"), 4});
    const Var images = net.input({Dim::symbol("k")}, DataType::Int64);
    return net.finish({relu(add(op, {x, boxes, images}))});
}

TEST_P(EveryInstructionSet, RoiAlignInEachMode) {
    // The boxes are plain, partly outside, tiny, reversed and far larger than the feature map.
    const Tensor boxes = Tensor::ofReals(DataType::Float32, {5, 4},
                                         {2, 3, 15, 12, -7, 9, 30, 25, 5, 5, 5.2, 5.1, 19, 16, 2, 1, -90, -70, 80, 60});
    for (int mode = 0; mode < 12; ++mode) {
        SCOPED_TRACE(mode);
        const RoiAlign op{{2, 3}, 0.5, mode % 2 * 3, mode / 2 % 2 == 1, mode >= 4, mode >= 8};
        const auto graph = roiAlignGraph(op, mode % 3 == 0 ? 1 : (mode == 1 ? 67 : 3));
        std::vector<Tensor> data = inputsFor(*graph, {{"k", 5}});
        data[1].assign(boxes);
        const auto session = open(graph);
        expectRight(*session, data);
        EXPECT_THAT(kernelNames(*session), ElementsAre("roi_align_relu"));
    }
}

TEST_P(EveryInstructionSet, RoiAlignTakesAnyBoxButOnlyImagesOfTheBatch) {
    for (const bool isMax : {false, true}) {
        const auto graph = roiAlignGraph({{2, 2}, 1, 0, true, isMax}, 4);
        std::vector<Tensor> data = inputsFor(*graph, {{"k", 3}});
        data[1].assign(Tensor::ofReals(DataType::Float32, {3, 4},
                                       {NAN, 0, 5, NAN, -1e30, -1e30, 1e30, 1e30, 0, -INFINITY, INFINITY, 4}));
        const auto session = open(graph);
        session->run(data);
        EXPECT_THAT(session->output(0).reals(), testing::Each(testing::DoubleNear(0, 1)));
        data[2].setInteger(1, 5);
        EXPECT_THAT([&] { session->run(data); }, failsWith("the index 5 is outside an axis of size 5"));
    }
}

}  // namespace
}  // namespace minnow::impl::test
