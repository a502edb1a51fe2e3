#include <filesystem>
#include <future>
#include <minnow/Interpreter.hpp>

#include "support/graphs.hpp"

namespace minnow {
namespace {

using namespace impl::test;

std::unique_ptr<Interpreter> load() {
    Net net;
    const Var x = relu(conv(net, net.input({impl::Dim::symbol("n"), 8, 24, 24}), 16, 3));
    const std::string file = fileOf(*net.finish({sum(x, {2, 3})}));
    return Interpreter::createFromBuffer(file.data(), file.size());
}

std::vector<float> run(const Interpreter& net, const Interpreter::SessionPointer& session, int64_t batch) {
    Tensor* input = net.getSessionInput(session);
    input->resize({batch, 8, 24, 24});
    std::copy_n(seeded(input->shape(), 1).data<float>(), input->elementSize(), input->host<float>());
    net.runSession(session);
    const Tensor* output = net.getSessionOutput(session);
    return {output->host<float>(), output->host<float>() + output->elementSize()};
}

auto throwsWith(const std::string& text) { return testing::ThrowsMessage<Error>(testing::HasSubstr(text)); }

class Threads : public testing::TestWithParam<Backend> {};

TEST_P(Threads, EightGiveTheBitsOfOne) {
    const ScheduleConfig config{.backends = {GetParam()}, .strict = true, .tuning = Tuning::None};
    const auto alone = load();
    const auto session = alone->createSession(config);
    const std::array expected{run(*alone, session, 1), run(*alone, session, 3)};
    const auto common = load();
    std::array<std::future<void>, 8> threads;
    for (size_t i = 0; i < threads.size(); ++i) {
        threads[i] = std::async(std::launch::async, [&, i] {
            const auto own = i < 5 ? nullptr : load();
            if (i == 7) own->shareDevicesWith(*common);
            const Interpreter& net = own ? *own : *common;
            const auto mine = net.createSession(config);
            for (int turn = 0; turn < 10; ++turn) EXPECT_EQ(run(net, mine, turn % 2 * 2 + 1), expected[turn % 2]);
        });
    }
    for (std::future<void>& thread : threads) thread.get();
}

TEST_P(Threads, SessionsThatShareACacheGiveTheSameBits) {
    const std::string path = testing::TempDir() + "minnow_same_bits_" + nameOf(GetParam());
    std::filesystem::remove(path);
    const auto runTuned = [&] {
        const auto net = load();
        return run(*net, net->createSession({.backends = {GetParam()}, .tuning = Tuning::Fast, .cacheFile = path}), 1);
    };
    EXPECT_EQ(runTuned(), runTuned());
}

TEST_P(Threads, HandlesGoInAnyOrder) {
    Net graph;
    const std::string file = fileOf(*graph.finish({graph.input({4}) + 1}));
    std::array order{0, 1, 2};
    do {
        auto net = Interpreter::createFromBuffer(file.data(), file.size());
        auto first = net->createSession({.backends = {GetParam()}});
        auto second = net->createSession({.backends = {GetParam()}});
        net->getSessionInput(second)->bind(net->getSessionOutput(first));
        net->runSession(first);
        Tensor* output = net->getSessionOutput(second);
        for (const int handle : order) {
            if (handle == 0) net.reset();
            if (handle > 0) (handle == 1 ? first : second).reset();
            if (!second) continue;
            ASSERT_EQ(minnow_session_run(second->handle()), MINNOW_OK);
            EXPECT_EQ(output->host<float>()[3], 2);
        }
    } while (std::ranges::next_permutation(order).found);
}

INSTANTIATE_TEST_SUITE_P(On, Threads, testing::Values(Backend::Cpu, Backend::Vulkan, Backend::OpenCL),
                         [](const auto& test) {
                             return test.param == Backend::OpenCL ? "opencl_image" : nameOf(test.param);
                         });

TEST(Session, RefusesASecondThreadAndItsOwnCallbackButPutsOffATrim) {
    const auto net = load();
    const auto session = net->createSession();
    const std::vector<float> expected = run(*net, session, 1);
    const int64_t bytes = session->info().activationBytes;
    int kernels = 0;
    const auto meddle = [&](const Session::Kernel& /*kernel*/) {
        EXPECT_THAT([&] { std::async(std::launch::async, [&] { net->runSession(session); }).get(); },
                    throwsWith("another thread"));
        std::async(std::launch::async, [&] { session->trim(); }).get();
        EXPECT_THAT([&] { net->getSessionInput(session)->resize({2, 8, 24, 24}); }, throwsWith("a callback cannot"));
        return ++kernels > 0;
    };
    net->runSession(session, meddle, {});
    EXPECT_GT(kernels, 0);
    EXPECT_LT(session->info().activationBytes, bytes);
    EXPECT_EQ(run(*net, session, 1), expected);
}

}  // namespace
}  // namespace minnow
