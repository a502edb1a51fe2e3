// Tests the backend `auto` on a simulated GPU: which device wins, what the cache keeps, and the crash marker.

#include <unistd.h>

#include <filesystem>

#include "runtime/runtime.hpp"
#include "support/rig.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
namespace fs = std::filesystem;

/// Commands that run once and then do nothing, so that they are quicker than any CPU unless they are given a delay.
/// They add `error` to the first number of each result.
class Paced final : public gpu::Commands {
public:
    Paced(std::unique_ptr<Commands> real, int microseconds, float error)
        : real_(std::move(real)), microseconds_(microseconds), error_(error) {}
    void run(std::span<std::byte* const> uploads, std::span<std::byte* const> downloads) override {
        if (microseconds_ > 0) usleep(microseconds_);
        if (!real_) return;
        std::exchange(real_, nullptr)->run(uploads, downloads);
        for (std::byte* result : downloads) *reinterpret_cast<float*>(result) += error_;
    }

private:
    std::unique_ptr<Commands> real_;
    int microseconds_;
    float error_;
};

/// Simulates a machine with one GPU, which is lavapipe in disguise, and an app that starts on it again and again.
class Auto_vulkan
    : public testing::Test {  // NOLINT(readability-identifier-naming): the name picks the driver's process
protected:
    class Phone final : public Rigged {
    public:
        explicit Phone(const Auto_vulkan& machine) : Rigged(*deviceFor("vulkan")->device), machine_(machine) {
            described = machine.info;
            onCompile = machine.onCompile;
        }
        std::unique_ptr<gpu::Commands> record(const gpu::Recording& recording) override {
            if (recording.launches.empty()) return Rigged::record(recording);
            return std::make_unique<Paced>(Rigged::record(recording), machine_.delay, machine_.error);
        }

    private:
        const Auto_vulkan& machine_;
    };

    void SetUp() override {
        info = deviceFor("vulkan")->device->info();
        info.kind = gpu::DeviceInfo::Kind::Integrated;
        fs::remove_all(folder);
        fs::create_directory(folder);
    }
    void TearDown() override { fs::remove_all(folder); }

    minnow_backend start() {
        const auto open = [&](int /*index*/, const std::shared_ptr<gpu::Cache>& cache) {
            ++opened;
            if (isFull) fail(Fault::OutOfMemory, "it is full");
            return std::make_shared<gpu::Shared>(std::make_unique<Phone>(*this), cache);
        };
        Runtime runtime({{MINNOW_VULKAN, [&] { return std::vector{info}; }, open}});
        Net net;
        const auto graph = net.finish({matmul(net.input({64, 256}), net.weights({256, 128}))});
        opened = 0;
        BackendChoice choice =
            runtime.choose({{MINNOW_AUTO}, -1, folder / "cache", {}, {.tuning = gpu::Options::Tuning::None}}, graph);
        const Session session(graph, std::move(choice.backends));
        runtime.updateCacheFile();
        warnings = choice.warnings;
        return choice.chosen;
    }

    const fs::path folder = fs::path(testing::TempDir()) / formatted("minnow-auto-{}", getpid());
    gpu::DeviceInfo info;
    int delay = 0;
    float error = 0;
    bool isFull = false;
    std::function<void(const gpu::Source&, const gpu::Workgroup&)> onCompile;
    int opened = 0;
    std::vector<std::string> warnings;
};

TEST_F(Auto_vulkan, TheFasterDeviceWinsAndIsKeptUntilTheDriverChanges) {
    EXPECT_EQ(start(), MINNOW_VULKAN);
    EXPECT_EQ(opened, 1);
    delay = 400'000;
    EXPECT_EQ(start(), MINNOW_VULKAN);
    info.driver = "newer";
    EXPECT_EQ(start(), MINNOW_CPU);
    EXPECT_EQ(start(), MINNOW_CPU);
    EXPECT_EQ(opened, 0);
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Auto_vulkan, ADeviceThatIsOutOfMemoryGivesWayOnlyThatTime) {
    for (const bool full : {true, false, true, false}) {
        isFull = full;
        EXPECT_EQ(start(), full ? MINNOW_CPU : MINNOW_VULKAN);
        EXPECT_EQ(joined(warnings).ends_with("it is full"), full);
    }
}

TEST_F(Auto_vulkan, ASoftwareDriverIsNotTried) {
    info.kind = gpu::DeviceInfo::Kind::Software;
    EXPECT_EQ(start(), MINNOW_CPU);
    EXPECT_EQ(opened, 0);
}

TEST_F(Auto_vulkan, ADeviceThatDisagreesLosesAndEachStartSaysSo) {
    error = 100;
    for (const int opens : {1, 0}) {
        EXPECT_EQ(start(), MINNOW_CPU);
        EXPECT_EQ(opened, opens);
        EXPECT_THAT(warnings, ElementsAre(HasSubstr("is not used: its output differs from the CPU's")));
    }
}

// A copy of the marker, which no process holds, is what a crash at that moment would leave.
TEST_F(Auto_vulkan, ADriverThatCrashedIsAvoidedUntilItsMarkerGoes) {
    for (const char* moment : {"during backend selection", "at a later start"}) {
        SCOPED_TRACE(moment);
        fs::path marker;
        std::once_flag once;
        onCompile = [&](const gpu::Source& /*source*/, const gpu::Workgroup& /*workgroup*/) {
            std::call_once(once, [&] {
                for (const fs::path& path : fs::directory_iterator(folder))
                    marker = path.extension() == ".busy" ? path : marker;
                EXPECT_FALSE(CrashMarker::wasLeft(marker));
                fs::copy(marker, folder / "copy");
            });
        };
        EXPECT_EQ(start(), MINNOW_VULKAN);
        fs::rename(folder / "copy", marker);
        EXPECT_EQ(start(), MINNOW_CPU);
        EXPECT_EQ(opened, 0);
        EXPECT_THAT(warnings, ElementsAre(HasSubstr(formatted("remove \"{}\"", marker.string()))));
        fs::remove(marker);
    }
}

TEST_F(Auto_vulkan, AMarkerIsLeftByAProcessThatDies) {
    const std::string path = testing::TempDir() + "minnow-crash.busy";
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    fs::remove(path);
    EXPECT_DEATH((CrashMarker(path), std::abort()), "");
    EXPECT_TRUE(CrashMarker::wasLeft(path));
    fs::remove(path);
}

}  // namespace
}  // namespace minnow::impl::test
