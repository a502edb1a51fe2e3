#include <minnow/Interpreter.hpp>
#include <thread>

#include "support/graphs.hpp"

namespace minnow {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// y0 = relu(x0) * 2, over [n, 2].
std::unique_ptr<Interpreter> doubler() {
    impl::test::Net net;
    const std::string file =
        impl::test::fileOf(*net.finish({impl::test::relu(net.input({impl::Dim::symbol("n"), 2})) * 2}));
    return Interpreter::createFromBuffer(file.data(), file.size());
}

std::vector<float> run(const Interpreter& net, const Interpreter::SessionPointer& session,
                       const std::vector<float>& x) {
    Tensor* input = net.getSessionInput(session);
    net.resizeTensor(input, {std::ssize(x) / 2, 2});
    net.resizeSession(session);
    Tensor host(input->shape());
    std::ranges::copy(x, host.host<float>());
    input->copyFromHostTensor(&host);
    net.runSession(session);
    const Tensor* output = net.getSessionOutput(session, "y0");
    return {output->host<float>(), output->host<float>() + output->elementSize()};
}

auto failsWith(minnow_status code, const std::string& text) {
    return testing::Throws<Error>(
        testing::AllOf(testing::Property(&Error::code, code), testing::Property(&Error::what, HasSubstr(text))));
}

TEST(Interpreter, DescribesResizesAndRuns) {
    const auto net = doubler();
    EXPECT_THAT(net->inputs()[0].shape, ElementsAre(-1, 2));
    EXPECT_THAT(net->outputs()[0].shapeText, ElementsAre("n", "2"));
    const auto session = net->createSession(ScheduleConfig{});
    EXPECT_THAT(run(*net, session, {1, -1, 2, 3}), ElementsAre(2, 0, 4, 6));
    EXPECT_THAT(run(*net, session, {-5, 5}), ElementsAre(0, 10));
    EXPECT_THAT(session->warnings(), testing::IsEmpty());
}

TEST(Interpreter, ASessionOutlivesItsInterpreter) {
    const auto session = doubler()->createSession();
    EXPECT_THAT(run(*doubler(), session, {1, 2}), ElementsAre(2, 4));
}

TEST(Interpreter, SessionsRunSideBySide) {
    const auto net = doubler();
    std::vector<std::jthread> threads;
    for (const float value : {1.0F, 2.0F, 3.0F}) {
        threads.emplace_back([&, value] {
            const auto session = net->createSession();
            for (int i = 0; i < 10; ++i) {
                ASSERT_TRUE(run(*net, session, std::vector(40000, value)) == std::vector(40000, 2 * value));
            }
        });
    }
}

TEST(Interpreter, FailuresThrowACodeAndASentence) {
    const auto net = doubler();
    const auto session = net->createSession();
    Tensor* input = net->getSessionInput(session);
    Tensor other({3}, DataType::Int8);
    EXPECT_THAT([] { Interpreter::createFromFile("absent.minnow"); }, failsWith(MINNOW_IO_ERROR, "absent.minnow"));
    EXPECT_THAT([] { Interpreter::createFromBuffer("text", 4); }, failsWith(MINNOW_INVALID_MODEL, "not a .minnow"));
    EXPECT_THAT([&] { net->getSessionInput(session, "z"); }, failsWith(MINNOW_INVALID_ARGUMENT, "it has \"x0\""));
    EXPECT_THAT([&] { net->resizeTensor(input, {3}); }, failsWith(MINNOW_INVALID_ARGUMENT, "[n, 2], not [3]"));
    EXPECT_THAT([&] { input->host<int>(); }, failsWith(MINNOW_INVALID_ARGUMENT, "float32, not int32"));
    EXPECT_THAT([&] { input->copyToHostTensor(&other); }, failsWith(MINNOW_INVALID_ARGUMENT, "int8 [3]"));
    EXPECT_THAT([&] { net->runSession(nullptr); }, failsWith(MINNOW_INVALID_ARGUMENT, "null"));
    EXPECT_THAT([&] { net->createSession({.numThread = 0}); }, failsWith(MINNOW_INVALID_ARGUMENT, "threads"));
}

TEST(Interpreter, ReportsEachBackendThatItSkips) {
    const auto net = doubler();
    ScheduleConfig config{.backends = {Backend::Vulkan, Backend::OpenCL, Backend::Cpu}, .device = 99};
    const auto session = net->createSession(config);
    EXPECT_EQ(session->info().backend, Backend::Cpu);
    EXPECT_THAT(session->warnings(),
                ElementsAre(HasSubstr("vulkan cannot be used"), HasSubstr("opencl cannot be used")));
    config.backends.pop_back();
    EXPECT_THAT([&] { net->createSession(config); }, failsWith(MINNOW_DEVICE_ERROR, "no device 99"));
}

TEST(Interpreter, RunsOnEachGpu) {
    const auto net = doubler();
    for (const Backend backend : {Backend::Vulkan, Backend::OpenCL}) {
        const auto session = net->createSession({.backends = {backend}, .strict = true});
        EXPECT_THAT(session->kernels(), testing::Each(testing::Field(&Session::Kernel::backend, backend)));
        EXPECT_THAT(run(*net, session, {1, -1}), ElementsAre(2, 0));
    }
}

}  // namespace
}  // namespace minnow
