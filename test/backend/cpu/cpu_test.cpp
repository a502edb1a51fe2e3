// Tests the thread pool, the choice of an instruction set, and the detection of big cores.

#include <unistd.h>
#include <fstream>
#include <thread>

#include "backend/cpu/instruction_sets.hpp"
#include "core/base/os/cores.hpp"
#include "core/base/os/thread_pool.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre;

TEST(ThreadPool, RunsEachTaskOnceAlsoAfterItsThreadsHaveSlept) {
    ThreadPool pool({4, 500});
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

TEST(ThreadPool, OthersTakeOverTheShareOfAThreadThatIsHeldUp) {
    ThreadPool pool({2, 500});
    std::atomic<int> done = 0;
    // The thread with the first task holds on to it until the other thread has done the rest of its share.
    pool.run(8, [&](int64_t task, int /*thread*/) {
        while (task == 0 && done < 7) std::this_thread::yield();
        ++done;
    });
    EXPECT_EQ(done, 8);
}

std::vector<int> bigCoresOf(const std::string& file, const std::vector<int>& speeds) {
    const auto folder = std::filesystem::path(testing::TempDir()) / formatted("minnow-cores-{}", getpid());
    std::vector<int> cores;
    for (const int speed : speeds) {
        const std::filesystem::path path = folder / formatted("cpu{}", cores.size()) / file;
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << speed << '\n';
        cores.push_back(static_cast<int>(cores.size()));
    }
    cores = bigCores(cores, folder);
    std::filesystem::remove_all(folder);
    return cores;
}

TEST(Cores, TheBigOnesAreAllButTheSlowestCluster) {
    EXPECT_THAT(bigCoresOf("cpu_capacity", {280, 280, 850, 850, 1024}), ElementsAre(2, 3, 4));
    EXPECT_THAT(bigCoresOf("cpufreq/cpuinfo_max_freq", {2'400'000, 1'800'000}), ElementsAre(0));
}

TEST(Cores, AllAreBigIfTheyDifferLittleOrNobodyKnows) {
    EXPECT_THAT(bigCoresOf("cpufreq/cpuinfo_max_freq", {4'600'000, 4'900'000}), ElementsAre(0, 1));
    EXPECT_THAT(bigCoresOf("online", {1, 1}), ElementsAre(0, 1));
}

}  // namespace
}  // namespace minnow::impl::test
