// What an app needs beyond one plain run.
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <minnow/ImageProcess.hpp>
#include <minnow/Interpreter.hpp>

#include "api/handles.hpp"
#include "core/base/os/files.hpp"
#include "support/graphs.hpp"
#include "support/targets.hpp"

namespace minnow {
namespace {

using namespace impl::test;
using testing::ElementsAre;
using testing::HasSubstr;

/// y0 = x0[2, 0] * [10, 100], over [n, 3]. The indices have 8 bytes each.
std::string picker() {
    Net net;
    const Var x = net.input({impl::Dim::symbol("n"), 3});
    const Var factors = net.constant(impl::Tensor::ofReals(impl::DataType::Float32, {2}, {10, 100}));
    return impl::test::fileOf(*net.finish({gather(x, 1, {x.integers({2, 0})}) * factors}));
}

std::unique_ptr<Interpreter> load(const std::string& file, const Limits& limits = {}) {
    return Interpreter::createFromBuffer(file.data(), file.size(), limits);
}

std::vector<float> runOn123(const Interpreter& net, const Interpreter::SessionPointer& session) {
    std::ranges::copy(std::array{1.F, 2.F, 3.F}, net.getSessionInput(session)->host<float>());
    net.runSession(session);
    const Tensor* output = net.getSessionOutput(session);
    return {output->host<float>(), output->host<float>() + output->elementSize()};
}

auto fails(const std::string& text) { return testing::ThrowsMessage<Error>(HasSubstr(text)); }

bool isMapped(const Interpreter& net, impl::DataType type) {
    const auto& values = net.handle()->graph->values;
    const auto value =
        std::ranges::find_if(values, [&](const impl::Value& one) { return one.constant && one.type == type; });
    return reinterpret_cast<uintptr_t>(value->constant->data()) % 64 != 0;
}

TEST(App, LoadsAnAssetAtAnyOffsetOfAnOpenFile) {
    const std::string model = picker();
    const std::string path = testing::TempDir() + "minnow_app.apk";
    for (const size_t offset : {4100, 4099}) {
        impl::writeFile(path, std::string(offset, 'x') + model + "more");
        const int descriptor = open(path.c_str(), O_RDONLY);
        const auto net = Interpreter::createFromDescriptor(descriptor, offset, model.size());
        EXPECT_THAT([&] { Interpreter::createFromDescriptor(descriptor, offset, model.size() + 5); },
                    fails("the file has"));
        EXPECT_THAT([&] { Interpreter::createFromDescriptor(descriptor, offset, model.size() - 64); },
                    fails("cut off"));
        close(descriptor);
        EXPECT_THAT(runOn123(*net, net->createSession()), ElementsAre(30, 100));
        EXPECT_EQ(isMapped(*net, impl::DataType::Float32), offset % 4 == 0);
        EXPECT_FALSE(isMapped(*net, impl::DataType::Int64));
    }
    std::filesystem::remove(path);
    EXPECT_THAT([] { Interpreter::createFromDescriptor(-1); }, fails("Bad file"));
}

TEST(App, ABufferThatIsReadInPlaceLastsAsLongAsASession) {
    auto model = std::make_shared<std::string>(picker());
    const std::weak_ptr<std::string> watched = model;
    auto session = Interpreter::createFromBuffer(std::shared_ptr<const void>(model, model->data()), model->size())
                       ->createSession();
    model.reset();
    EXPECT_FALSE(watched.expired());
    session.reset();
    EXPECT_TRUE(watched.expired());
}

TEST(App, BindsItsOwnMemoryWhichNoTensorOutgrows) {
    const auto net = load(picker());
    const auto session = net->createSession();
    Tensor* input = net->getSessionInput(session);
    std::array<float, 9> x{1, 2, 3, 4, 5, 6};
    std::array<float, 4> y{};
    input->bind(x.data(), sizeof x);
    net->getSessionOutput(session)->bind(y.data(), sizeof y);
    input->resize({2, 3});
    net->runSession(session);
    EXPECT_THAT(y, ElementsAre(30, 100, 60, 400));
    EXPECT_THAT([&] { input->resize({4, 3}); }, fails("needs 48 bytes, and the memory that is bound has 36"));
    input->resize({3, 3});
    EXPECT_THAT([&] { net->runSession(session); }, fails("needs 24 bytes"));
    EXPECT_THAT([&] { input->bind(x.data(), 4); }, fails("cannot bind input \"x0\""));
    input->resize({1, 3});
    EXPECT_THAT([&] { input->bind(reinterpret_cast<char*>(x.data()) + 1, 20); }, fails("not aligned"));
    input->unbind();
    EXPECT_THAT(runOn123(*net, session), ElementsAre(30, 100));
    EXPECT_THAT([&] { input->bind(net->getSessionOutput(session)); }, fails("is state"));
}

TEST(App, BindsAnOutputForTheSizesThatItIsAboutToHave) {
    const auto net = load(picker());
    const auto session = net->createSession({.shapes = {{"x0", {9, 3}}}});
    net->getSessionInput(session, std::string("x0"))->resize({1, 3});
    std::array<float, 2> y{};
    net->getSessionOutput(session)->bind(y.data(), sizeof y);
    runOn123(*net, session);
    EXPECT_THAT(y, ElementsAre(30, 100));
}

TEST(App, ASessionThatFollowsAnotherNeverReadsMemoryThatIsNoLongerBound) {
    Net graph;
    const auto net = load(impl::test::fileOf(*graph.finish({graph.input({3}) * 2})));
    const auto first = net->createSession();
    const auto second = net->createSession();
    std::array<float, 3> between{};
    net->getSessionInput(second)->bind(net->getSessionOutput(first));
    net->getSessionOutput(first)->bind(between.data(), sizeof between);
    runOn123(*net, first);
    net->getSessionOutput(first)->unbind();
    between = {};
    net->runSession(second);
    EXPECT_EQ(net->getSessionOutput(second)->host<float>()[2], 12);
}

TEST(App, CancelsALoopFromAnotherThread) {
    Net graph;
    const Var x = graph.input({1});
    const Vars last = repeat(x.integer(kEnd), {x}, {}, [](Subgraph& step) { return Vars{step.input(1) + 1}; });
    const auto net = load(impl::test::fileOf(*graph.finish({last[0]})), {.trips = INT64_MAX});
    const auto session = net->createSession();
    const std::shared_future<void> running = std::async(std::launch::async, [&] { net->runSession(session); });
    while (running.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) session->cancel();
    EXPECT_THAT([&] { running.get(); }, testing::Throws<Error>(testing::Property(&Error::code, MINNOW_CANCELLED)));
}

TEST(App, ACallbackCanStopOneRun) {
    const auto net = load(picker());
    const auto session = net->createSession();
    EXPECT_THAT([&] { net->runSession(session, [](const Session::Kernel& /*kernel*/) { return false; }, {}); },
                fails("cancelled"));
    session->cancel();
    EXPECT_THAT(runOn123(*net, session), ElementsAre(30, 100));
}

TEST(App, TwoModelsShareOneDeviceOn_vulkan) {
    const auto first = load(picker());
    const auto second = load(picker());
    second->shareDevicesWith(*first);
    std::vector<std::string> log;
    const ScheduleConfig config{.backends = {Backend::Vulkan},
                                .log = [&](LogLevel /*level*/, const char* line) { log.emplace_back(line); }};
    EXPECT_GT(first->createSession(config)->info().openMs, 0);
    const auto session = second->createSession(config);
    EXPECT_EQ(session->info().openMs, 0);
    EXPECT_THAT(runOn123(*second, session), ElementsAre(30, 100));
    EXPECT_THAT(log, ElementsAre(HasSubstr("runs on vulkan"), HasSubstr("runs on vulkan")));
    EXPECT_THAT([&] { first->shareDevicesWith(*second); }, fails("before its first session"));
}

TEST(App, TheLogHearsEachWarningOnceAndTheInfoCountsFlops) {
    Net graph;
    const auto net = load(impl::test::fileOf(*graph.finish({matmul(graph.input({2, 3}), graph.weights({3, 5}))})));
    std::vector<LogLevel> levels;
    const auto session = net->createSession(
        {.backends = {Backend::OpenCL, Backend::Cpu}, .device = 99, .log = [&](LogLevel level, const char* /*line*/) {
             levels.push_back(level);
         }});
    net->runSession(session);
    EXPECT_THAT(levels, ElementsAre(LogLevel::Info, LogLevel::Warning));
    EXPECT_EQ(session->info().flops, 2 * 2 * 3 * 5);
}

TEST(App, VulkanOpensAgainAfterManyInterpretersHaveGone) {
    Net graph;
    const std::string file = impl::test::fileOf(*graph.finish({graph.input({3}) * 2}));
    for (int i = 0; i < (impl::test::isExhaustive() ? 200 : 3); ++i)
        ASSERT_EQ(load(file)->createSession({.backends = {Backend::Vulkan}})->info().backend, Backend::Vulkan) << i;
}

TEST(App, AndroidsPlanesGiveTheImageOfTheirBytes) {
    const uint8_t nv21[] = {10, 60, 110, 160, 210, 250, 30, 80, 200, 90, 40, 170};
    const auto imageOf = [](const Image& frame) {
        Tensor tensor({2, 4, 3});
        ImageProcess{}.convert(frame, &tensor);
        return std::vector(tensor.host<float>(), tensor.host<float>() + 24);
    };
    EXPECT_THAT(imageOf(Image::yuv420(nv21, nv21 + 9, nv21 + 8, 4, 2, 4, 4, 2)),
                testing::Pointwise(testing::FloatNear(1e-4), imageOf(Image(PixelFormat::Nv21, nv21, 4, 2))));
}

}  // namespace
}  // namespace minnow
