// Failing drivers, failing allocations, and long lives.
#include <malloc.h>

#include <cstring>

#include "backend/cpu/cpu_backend.hpp"
#include "support/allocations.hpp"
#include "support/watched_driver.hpp"

namespace minnow::impl::test {
namespace {

/// A small model, with its inputs and right outputs at two sizes.
struct Job {
    Job() {
        Net net;
        graph = net.finish({stored(relu(net.input({Dim::symbol("n"), 4}) + net.weights({4}))) * 2});
        for (const int64_t size : {2, 300}) {
            Session reference(graph, {});
            reference.run(inputs.emplace_back(inputsFor(*graph, {{"n", size}})));
            outputs.push_back(reference.output(0).denseCopy());
        }
    }

    /// Creates a session on `device`, or on the CPU alone if that is null.
    std::unique_ptr<Session> open(const std::string& target, const std::shared_ptr<gpu::Shared>& device) const {
        std::vector<std::unique_ptr<Backend>> backends;
        if (device) backends.push_back(gpuBackend(target, device, {}));
        backends.push_back(
            cpu::createBackend(std::make_shared<cpu::Shared>(), {.threads = 2}, /*threadsSmallWork=*/true));
        return std::make_unique<Session>(graph, std::move(backends));
    }

    bool isRight(Session& session, size_t size) const {
        session.run(inputs[size]);
        const Tensor& output = session.output(0);
        return output.sizes() == outputs[size].sizes() &&
               std::memcmp(output.data(), outputs[size].data(), output.bytes()) == 0;
    }

    bool isRight(Session& session) const { return isRight(session, 0) && isRight(session, 1); }

    std::shared_ptr<const Graph> graph;
    std::vector<std::vector<Tensor>> inputs;
    std::vector<Tensor> outputs;
};

/// Returns the call that has failed, or null if there were not so many.
const char* failCall(const Job& job, const std::string& target, const std::shared_ptr<gpu::Cache>& cache, int64_t call,
                     bool losesDevice) {
    WatchedDriver::losesDevice = losesDevice;
    WatchedDriver::untilFailure = call;
    std::unique_ptr<Session> session;
    try {
        const auto device = WatchedDriver::open(target, cache);
        session = job.open(target, device);
        EXPECT_TRUE(job.isRight(*session)) << call;
        session->runTimed();
        device->autotuner->save();
    } catch (const Error& error) {
        EXPECT_THAT(error.fault(), testing::AnyOf(Fault::Device, Fault::OutOfMemory)) << error.what();
        EXPECT_NE(WatchedDriver::failed, nullptr) << error.what();
        if (losesDevice) session = job.open(target, nullptr);
        EXPECT_TRUE(!session || job.isRight(*session)) << error.what();
    }
    session.reset();
    WatchedDriver::untilFailure = -1;
    return WatchedDriver::failed.exchange(nullptr);
}

TEST_P(EveryGpu, EachCallOfTheDriverMayFail) {
    const Job job;
    const auto cache = std::make_shared<gpu::Cache>();
    const bool triesAll = isExhaustive() || GetParam() == "vulkan_baseline" || GetParam() == "opencl_image";
    failCall(job, GetParam(), cache, -1, false);
    int64_t failures = 0;
    for (const bool losesDevice : {false, true}) {
        const int64_t step = isExhaustive() || (triesAll && !losesDevice) ? 1 : 17;
        for (int64_t call = 0; const char* failed = failCall(job, GetParam(), cache, call, losesDevice); call += step) {
            ASSERT_EQ(WatchedDriver::objects, 0) << failed << ", call " << call;
            ++failures;
        }
    }
    EXPECT_GT(failures, triesAll ? 60 : 6);
}

class EveryApi : public testing::TestWithParam<std::string> {
protected:
    static std::shared_ptr<gpu::Shared> openDevice() {
        return GetParam() == "cpu" ? nullptr : WatchedDriver::open(GetParam(), std::make_shared<gpu::Cache>());
    }
};

TEST_P(EveryApi, EachAllocationMayFail) {
    const Job job;
    const Bytes file = writeModel(*job.graph);
    const auto device = openDevice();
    ASSERT_TRUE(job.isRight(*job.open(GetParam(), device)));
    const int64_t objects = WatchedDriver::objects;
    const int64_t live = Allocations::live;
    int64_t allocation = 0;
    for (bool hasFailed = true; hasFailed; allocation += device && !isExhaustive() ? 13 : 1) {
        std::unique_ptr<Session> session;
        bool isRight = true;
        Allocations::untilFailure = allocation;
        try {
            readModel(file);
            session = job.open(GetParam(), device);
            isRight = job.isRight(*session);
            session->trim();
        } catch (const std::bad_alloc&) {
            isRight = !session || job.isRight(*session);
        }
        session.reset();
        hasFailed = std::exchange(Allocations::untilFailure, -1) < 0;
        ASSERT_TRUE(isRight) << allocation;
        ASSERT_EQ(WatchedDriver::objects, objects) << allocation;
        ASSERT_TRUE(device || Allocations::live == live) << allocation;
    }
    EXPECT_GT(allocation, 100);
}

TEST_P(EveryApi, MemoryAndObjectsStayFlat) {
    const Job job;
    const auto device = openDevice();
    const auto expectFlat = [&](int64_t times, const std::function<bool()>& work) {
        for (int64_t i = 0; i < times / 10; ++i) ASSERT_TRUE(work());
        const int64_t objects = WatchedDriver::objects;
        const size_t bytes = mallinfo2().uordblks;
        for (int64_t i = 0; i < times; ++i) ASSERT_TRUE(work());
        EXPECT_EQ(WatchedDriver::objects, objects);
        EXPECT_LT(mallinfo2().uordblks, bytes + (64 << 10));
    };
    const auto session = job.open(GetParam(), device);
    expectFlat(isExhaustive() ? 100'000 : 3000, [&] { return job.isRight(*session, 0); });
    expectFlat(isExhaustive() ? 1000 : 100, [&] { return job.isRight(*job.open(GetParam(), device)); });
}

INSTANTIATE_TEST_SUITE_P(Cpu, EveryApi, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(Gpu, EveryApi, testing::Values("vulkan", "opencl_image"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace minnow::impl::test
