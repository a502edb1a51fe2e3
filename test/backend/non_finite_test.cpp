#include <cfloat>
#include <cmath>

#include "converter/lowering/conv_transpose.hpp"
#include "support/targets.hpp"

// A value that is not finite, or huge, stays inside the windows that hold it.

namespace minnow::impl::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// Each element is judged by its own size, since one huge output would else excuse all the others.
void expectEachRight(Session& session, const std::vector<Tensor>& inputs) {
    Session reference({std::shared_ptr<void>(), &session.graph()}, {});
    reference.run(inputs);
    session.run(inputs);
    const std::vector<double> actual = session.output(0).reals();
    const std::vector<double> expected = reference.output(0).reals();
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
        if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
        ASSERT_NEAR(actual[i], expected[i], 2e-4 + 1e-3 * std::abs(expected[i])) << "element " << i;
    }
}

TEST_P(EveryBackend, WinogradKeepsAnOutlierInItsWindows) {
    for (const auto& [side, route] : {std::pair(7, "winograd 2"), {11, "winograd 4"}}) {
        Net net;
        const Var x = net.input({1, 34, side, side});
        const Var y = add(Conv{window(1, 1)}, {x, net.weights({37, 34, 3, 3}) * 0.1}) + net.weights({37, 1, 1});
        const auto session = open(net.finish({y + net.input({1, 37, side, side})}), {.route = route});
        expectAllOnTarget(*session);
        ASSERT_THAT(kernelNames(*session), Contains(HasSubstr("winograd")));
        for (const float outlier : {INFINITY, NAN, -FLT_MAX, 1e8F}) {
            SCOPED_TRACE(outlier);
            std::vector<Tensor> inputs = inputsFor(session->graph());
            for (const int64_t place : {int64_t{0}, int64_t{side} * (33 * side + 4) + 3, inputs[0].count() - 1})
                inputs[0].setReal(place, outlier);
            expectEachRight(*session, inputs);
        }
    }
}

TEST_P(EveryBackend, ATransposedConvolutionKeepsAnInfinityInItsWindows) {
    for (const auto& [stride, dilation, groups] : {std::tuple(2, 1, 1), {4, 1, 2}, {2, 3, 1}}) {
        Net net;
        const Var x = net.input({1, 2, 5, 5});
        const Var size = x.integers({4 * stride + 2 * dilation + 1});
        const Var y = convTranspose(x, abs(net.weights({2, 2, 3, 3})), window(stride, 0, dilation), groups,
                                    {x.integers({0}), x.integers({0})}, {size, size});
        const auto session = open(net.finish({y}));
        expectAllOnTarget(*session);
        std::vector<Tensor> inputs = inputsFor(session->graph());
        inputs[0].setReal(12, INFINITY);
        session->run(inputs);
        const std::vector<double> results = session->output(0).reals();
        EXPECT_EQ(std::ranges::count(results, INFINITY), 2 * 9);
        EXPECT_EQ(std::ranges::count_if(results, [](double result) { return std::isnan(result); }), 0);
    }
}

}  // namespace
}  // namespace minnow::impl::test
