#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::shared_ptr<const Graph> smallNetwork(const Dim& size = 9) {
    Net net;
    const Var x = relu(conv(net, net.input({1, 5, size, size}), 12, 3));
    return net.finish({reduce(Reduce::Kind::Mean, conv(net, x, 12, 3, 1, 12) + x, {2, 3})});
}

/// The real device, with a clock that favours the last variant, and a compiler that refuses texts with a word.
class Rigged final : public gpu::Device {
public:
    Rigged(gpu::Device& real, std::string refused) : real_(real), refused_(std::move(refused)) {}
    const gpu::DeviceInfo& info() const override { return real_.info(); }
    std::unique_ptr<gpu::Memory> createBuffer(int64_t bytes, std::span<const std::byte> contents) override {
        return real_.createBuffer(bytes, contents);
    }
    std::unique_ptr<gpu::Memory> createImage(int64_t width, int64_t height) override {
        ++images;
        return real_.createImage(width, height);
    }
    const gpu::Pipeline& compile(const gpu::Source& source, const gpu::Workgroup& workgroup) override {
        ++compiles;
        if (source.definitions.find(refused_) != std::string::npos) fail(Fault::Device, "refused");
        return real_.compile(source, workgroup);
    }
    std::unique_ptr<gpu::Commands> record(const gpu::Recording& recording) override {
        ++recordings;
        recorded = recording.launches;
        return real_.record(recording);
    }
    std::vector<double> time(const std::vector<gpu::Launch>& launches) override {
        std::vector<double> times = real_.time(launches);
        EXPECT_THAT(times, testing::Each(testing::Gt(0)));
        times.back() = 0;
        fastest = launches.back().pipeline;
        return times;
    }

    std::atomic<int> compiles = 0;
    int images = 0;
    int recordings = 0;
    std::vector<gpu::Launch> recorded;
    const gpu::Pipeline* fastest = nullptr;

private:
    gpu::Device& real_;
    std::string refused_;
};

struct Rig {
    explicit Rig(const std::string& target, const std::string& refused = "no such word") : target(target) {
        const auto real = deviceFor(target);
        auto rigged = std::make_unique<Rigged>(*real->device, refused);
        device = rigged.get();
        shared = std::make_shared<gpu::Shared>(real->api, real->creators, std::move(rigged));
    }

    Session open(std::shared_ptr<const Graph> graph, gpu::Options::Tuning tuning = gpu::Options::Tuning::None) const {
        using Storage = gpu::Options::Storage;
        auto backends = backendsFor(target);
        backends[0] = gpu::createBackend(shared, {tuning, target == "opencl_image" ? Storage::Image : Storage::Buffer});
        return {std::move(graph), std::move(backends)};
    }

    std::string target;
    Rigged* device;
    std::shared_ptr<gpu::Shared> shared;
};

TEST_P(EveryGpu, TheTunerKeepsTheFastestVariantAndRemembersIt) {
    const Rig rig(GetParam());
    Net net;
    const auto graph = net.finish({conv(net, net.input({1, 24, 7, 7}), 20, 3)});
    Session first = rig.open(graph, gpu::Options::Tuning::Fast);
    EXPECT_GE(first.usage().variantsTimed, 4);
    EXPECT_EQ(rig.device->recorded.back().pipeline, rig.device->fastest);
    expectRight(first, inputsFor(*graph));
    EXPECT_EQ(rig.open(graph, gpu::Options::Tuning::Fast).usage().variantsTimed, 0);
}

TEST_P(EveryGpu, AResizeRecordsAgainAndCompilesNothing) {
    const Rig rig(GetParam());
    const auto graph = smallNetwork(Dim::symbol("size"));
    Session session = rig.open(graph);
    const int compiles = rig.device->compiles;
    const int recordings = rig.device->recordings;
    for (const int64_t size : {5, 5, 5, 70}) expectRight(session, inputsFor(*graph, {{"size", size}}));
    EXPECT_EQ(rig.device->compiles, compiles);
    EXPECT_EQ(rig.device->recordings, recordings + 2);
    EXPECT_EQ(rig.device->images > 0, GetParam() == "opencl_image");
}

TEST_P(EveryGpu, ARegionThatDoesNotCompileIsSplitAndPlacedAgain) {
    const Rig rig(GetParam(), "scalar_tanh");
    Net net;
    const auto graph = net.finish({call(Function::Tanh, {conv(net, net.input({1, 3, 4, 4}), 4)})});
    Session session = rig.open(graph);
    ASSERT_THAT(kernelNames(session), ElementsAre("conv", "tanh"));
    EXPECT_EQ(session.kernels().back().backend, "cpu");
    EXPECT_THAT(session.kernels().back().reason, HasSubstr("does not compile: refused"));
    expectRight(session, inputsFor(*graph));
}

TEST_P(EveryGpu, WhatIsDeclinedRunsOnTheCpuAndSaysWhy) {
    Net net;
    const Var x = relu(net.input({3, 5}));
    net.builder().setNames({"widen"});
    const Var wide = cast(x, DataType::Float64);
    const auto graph = net.finish({wide});
    const auto session = open(graph);
    const KernelReport last = session->kernels().back();
    EXPECT_EQ(last.backend, "cpu");
    EXPECT_TRUE(last.fellBack);
    EXPECT_EQ(last.reason, backendOf(GetParam()) + ": no Elementwise kernel for float64");
    expectRight(*session, inputsFor(*graph));
    EXPECT_THAT([&] { Session(graph, backendsFor(GetParam()), {.strict = true}); }, failsWith("widen ("));
}

TEST_P(EveryGpu, ASmallDeviceIsEnough) {
    gpu::Limits limits = deviceFor(GetParam())->device->info().limits;
    limits.invocations = 64;
    limits.sharedBytes = 1024;
    limits.buffers = 4;
    limits.imageWidth = limits.imageHeight = 256;
    const auto graph = smallNetwork(Dim::symbol("size"));
    const auto session = open(graph, {.limits = limits});
    expectAllOnTarget(*session);
    // The second size outgrows the images.
    for (const int64_t size : {9, 100, 9}) expectRight(*session, inputsFor(*graph, {{"size", size}}));
}

TEST_P(EveryGpu, AFusionIsSplitAtTheBindingLimit) {
    gpu::Limits limits = deviceFor(GetParam())->device->info().limits;
    limits.buffers = 2;
    Net net;
    const auto graph = net.finish({net.input({7}) * net.weights({7}) + net.weights({7})});
    const auto session = open(graph, {.limits = limits});
    expectAllOnTarget(*session);
    EXPECT_THAT(kernelNames(*session), ElementsAre("mul", "add"));
    expectRight(*session, inputsFor(*graph));
}

}  // namespace
}  // namespace minnow::impl::test
