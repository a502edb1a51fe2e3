#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// Returns the tables of one axis, whose starts reach beyond both ends of an input of `size`.
Vars sweepTables(Net& net, int64_t size, int64_t outputs, int64_t taps) {
    Tensor starts(DataType::Int32, {outputs});
    for (int64_t i = 0; i < outputs; ++i) starts.setInteger(i, i * (size + 4) / outputs - 2);
    starts.setInteger(outputs - 1, INT32_MAX);
    Vars tables{net.constant(std::move(starts))};
    if (taps > 0) tables.push_back(net.weights({outputs, taps}));
    return tables;
}

Var sweep(Net& net, Var x, const Axes& axes, int64_t outputs, int64_t taps) {
    Vars inputs{x};
    for (const int64_t axis : axes)
        std::ranges::copy(sweepTables(net, x.shape()[axis].number(), outputs + axis, taps), std::back_inserter(inputs));
    return add(Resize{axes, taps == 0}, inputs);
}

TEST_P(EveryGpu, ResizeTakesAnyLayoutAndTaps) {
    Net net;
    const Var x = net.input({Dim::symbol("n"), 5, 6, 7});
    const Var bytes = net.input({4, 5, 3}, DataType::UInt8);
    const auto graph = net.finish({relu(sweep(net, x, {2, 3}, 8, 2)), sweep(net, conv(net, x, 6), {2, 3}, 3, 5),
                                   sweep(net, x, {1, 3}, 2, 20) * 2, sweep(net, bytes, {0, 1}, 7, 0)});
    EXPECT_THAT(expectMatchesReference(graph, {{{"n", 2}}, {{"n", 1}}}), Contains(HasSubstr("resize")).Times(5));
}

TEST_P(EveryGpu, GridSampleTakesEachFilterAndBorder) {
    using enum Interpolation;
    Net net;
    const Var x = net.input({2, 5, 6, 7});
    const Var grid = net.input({2, 3, Dim::symbol("n"), 2}) * 2.5;
    const Var volume = net.input({1, 2, 3, 4, 5});
    const auto graph =
        net.finish({relu(add(GridSample{Linear, Border::Zeros}, {x, grid})),
                    add(GridSample{Cubic, Border::Reflect, true}, {conv(net, x, 6), grid}),
                    add(GridSample{Nearest, Border::Symmetric}, {x, grid}),
                    add(GridSample{Linear, Border::Edge, true}, {volume, net.input({1, 2, 3, 2, 3}) * 1.5})});
    EXPECT_THAT(expectMatchesReference(graph, {{{"n", 5}}}), Contains(HasSubstr("grid_sample")).Times(4));
}

TEST_P(EveryGpu, GridSampleGivesZerosForWildCoordinates) {
    Net net;
    const Var x = net.input({1, 2, 3, 3});
    const auto session = open(net.finish({add(GridSample{}, {x, net.input({1, 2, 2, 2})})}));
    std::vector<Tensor> inputs = inputsFor(session->graph());
    for (int64_t i = 0; const double wild : {double{NAN}, double{-INFINITY}, 1e30}) inputs[1].setReal(3 * i++, wild);
    expectRight(*session, inputs);
}

TEST_P(EveryGpu, GridSampleKeepsItsCoordinatesInFp32) {
    Net net;
    const Var x = net.input({1, 1, 2, 500});
    expectMatchesInBothPrecisions(
        net.finish({add(GridSample{Interpolation::Nearest}, {x, net.input({1, 3, 3, 2}) * 0.9})}));
}

TEST_P(EveryGpu, RoiAlignPoolsEachBox) {
    Net net;
    const Var x = net.input({5, 3, 9, 8});
    const Var boxes =
        net.input({Dim::symbol("n"), 4}) * 9 + net.constant(Tensor::ofReals(DataType::Float32, {4}, {2, 2, 14, 14}));
    const Var images = net.input({Dim::symbol("n")}, DataType::Int64);
    const auto graph = net.finish({relu(add(RoiAlign{{2, 3}, 0.5, 0, true}, {x, boxes, images})),
                                   add(RoiAlign{{3, 2}, 0.5, 2, false, true}, {conv(net, x, 6), boxes, images}),
                                   add(RoiAlign{{1, 2}, 1, 0, true, true, true}, {x, boxes, images})});
    EXPECT_THAT(expectMatchesReference(graph, {{{"n", 7}}}), Contains(HasSubstr("roi_align")).Times(3));
}

TEST_P(EveryGpu, RoiAlignChecksItsIndicesAndTheSizeOfABox) {
    Net net;
    const Var x = net.input({1, 2, 4, 4});
    const Var boxes = net.input({1, 4});
    const auto session = open(net.finish({add(RoiAlign{{1, 1}}, {x, boxes, net.input({1}, DataType::Int64)})}));
    std::vector<Tensor> inputs = inputsFor(session->graph());
    inputs[2].setInteger(0, 1);
    EXPECT_THAT([&] { session->run(inputs); }, failsWith("outside"));
    inputs[2].setInteger(0, 0);
    for (const int64_t i : {2, 3}) inputs[1].setReal(i, 300);
    expectRight(*session, inputs, 1e-4);
    EXPECT_THAT(session->kernels().back().reason, HasSubstr("a loop too long"));
}

}  // namespace
}  // namespace minnow::impl::test
