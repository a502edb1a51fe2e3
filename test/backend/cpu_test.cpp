#include <atomic>
#include <cmath>
#include <thread>

#include "backend/cpu/instruction_sets.hpp"
#include "backend/cpu/thread_pool.hpp"
#include "core/reference/kernels.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

TEST_P(EveryInstructionSet, VectorMathsKeepsItsErrorBound) {
    std::vector<float> x{0, -0.0F, INFINITY, -INFINITY, NAN};
    for (int i = -20000; i < 20000; ++i) {
        const auto size = static_cast<float>(std::exp2(i < 0 ? i / 160.0 : i / 2500.0));
        x.insert(x.end(), {size, -size});
    }
    std::vector<float> y(x.size());
    for (const Function function : {Function::Exp, Function::Log, Function::Tanh, Function::Erf, Function::Sigmoid,
                                    Function::Softplus, Function::Round, Function::Floor, Function::Ceil}) {
        cpu::findMicrokernels(GetParam()).map(function, {{{x.data(), 0, 1}}, y.data(), 0, 1, std::ssize(x)});
        for (size_t i = 0; i < x.size(); ++i) {
            const auto exact = static_cast<float>(reference::applyToReals(function, x[i]));
            if (y[i] == exact || (std::isnan(exact) && std::isnan(y[i]))) continue;
            ASSERT_NEAR(y[i], exact, 1e-6 * std::abs(exact) + 0x1p-126) << infoOf(function).name << " of " << x[i];
        }
    }
}

TEST(ThreadPool, RunsEachTaskOnceAlsoAfterItsThreadsHaveSlept) {
    cpu::ThreadPool pool({4, 500});
    for (int stage = 0; stage < 300; ++stage) {
        if (stage % 100 == 99) std::this_thread::sleep_for(std::chrono::milliseconds(5));
        std::vector<int> counts(stage);
        pool.run(stage, [&](int64_t task, int /*thread*/) { ++counts[task]; });
        ASSERT_EQ(counts, std::vector<int>(stage, 1));
    }
}

TEST(InstructionSets, AnUnknownOneIsRefusedByName) {
    EXPECT_THAT([] { cpu::findMicrokernels("mmx"); }, failsWith("no instruction set \"mmx\""));
}

}  // namespace
}  // namespace minnow::impl::test
