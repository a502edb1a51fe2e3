// Tests the cache file: entries for each device and driver, damaged and foreign files, concurrent writers, and a warm
// start.

#include <filesystem>
#include <fstream>

#include "backend/opencl/opencl.hpp"
#include "backend/vulkan/vulkan.hpp"
#include "core/base/os/mapping.hpp"
#include "runtime/cache_file.hpp"
#include "support/rig.hpp"

namespace minnow::impl::test {

namespace {

const gpu::DeviceInfo kPhone{"vulkan", "phone", "1.0"};

std::string freshPath() {
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    std::string name = test.name();
    std::ranges::replace(name, '/', '_');
    std::filesystem::remove(testing::TempDir() + name);
    return testing::TempDir() + name;
}

void keep(const std::string& path, const gpu::DeviceInfo& owner, std::string_view key) {
    CacheFile cache;
    cache.open(path);
    cache.put(owner, key, "data");
    cache.save();
}

bool holds(const std::string& path, const gpu::DeviceInfo& owner, std::string_view key) {
    CacheFile cache;
    cache.open(path);
    return cache.find(owner, key) == "data";
}

TEST(Cache, AnEntryIsForOneDeviceAndDriverOrForAny) {
    const std::string path = freshPath();
    keep(path, kPhone, "binary");
    keep(path, gpu::Cache::kAnyDevice, "spirv");
    EXPECT_TRUE(holds(path, kPhone, "binary"));
    EXPECT_FALSE(holds(path, {"vulkan", "tablet", "1.0"}, "binary"));
    const gpu::DeviceInfo updated{"vulkan", "phone", "1.1"};
    EXPECT_FALSE(holds(path, updated, "binary"));
    keep(path, updated, "other");
    EXPECT_FALSE(holds(path, kPhone, "binary"));
    EXPECT_TRUE(holds(path, gpu::Cache::kAnyDevice, "spirv"));
}

TEST(Cache, ADamagedFileIsRebuilt) {
    const std::string path = freshPath();
    keep(path, kPhone, "key");
    const std::string whole(Bytes::map(path).text());
    for (size_t i = 0; i < whole.size(); ++i) {
        std::string flipped = whole;
        flipped[i] ^= 4;
        for (const std::string& damaged : {flipped, whole.substr(0, i)}) {
            std::ofstream(path, std::ios::binary) << damaged;
            ASSERT_FALSE(holds(path, kPhone, "key")) << i;
        }
    }
    keep(path, kPhone, "key");
    EXPECT_TRUE(holds(path, kPhone, "key"));
}

TEST(Cache, AForeignFileStaysAsItIs) {
    const std::string path = freshPath();
    std::ofstream(path) << "mine";
    EXPECT_THROW(keep(path, kPhone, "key"), Error);
    EXPECT_EQ(Bytes::map(path).text(), "mine");
}

TEST(Cache, AnEntryThatWasOnlyReadDoesNotReplaceANewerOne) {
    const std::string path = freshPath();
    CacheFile slow;
    slow.open(path);
    slow.put(kPhone, "key", "older");
    slow.save();
    keep(path, kPhone, "key");
    slow.put(kPhone, "other", "data");
    slow.save();
    EXPECT_TRUE(holds(path, kPhone, "key"));
}

TEST(Cache, TwoWritersKeepEachOthersEntries) {
    const std::string path = freshPath();
    CacheFile slow;
    slow.open(path);
    slow.put(kPhone, "slow", "data");
    keep(path, kPhone, "quick");
    slow.save();
    EXPECT_TRUE(holds(path, kPhone, "slow"));
    EXPECT_TRUE(holds(path, kPhone, "quick"));
}

TEST_P(EveryGpu, AWarmStartMissesNothingAndTunesNothing) {
    const std::string path = freshPath();
    Net net;
    const auto graph = net.finish({relu(net.input({9, 5}))});
    for (const bool isWarm : {false, true}) {
        const auto cache = std::make_shared<CacheFile>();
        cache->open(path);
        const auto shared = (backendOf(GetParam()) == "vulkan" ? vulkan::openDevice : opencl::openDevice)(-1, cache);
        std::vector<std::unique_ptr<Backend>> backends;
        backends.push_back(gpuBackend(GetParam(), shared, {.tuning = gpu::Options::Tuning::Fast}));
        Session session(graph, std::move(backends));
        expectRight(session, inputsFor(*graph));
        // A cold start misses the autotuner's result and a program. Without large workgroups, a second tile is timed
        // too.
        const int coldMisses = GetParam() == "vulkan_baseline" ? 3 : 2;
        EXPECT_EQ(session.usage().cacheMisses, isWarm ? 0 : coldMisses);
        EXPECT_EQ(session.usage().cacheHits >= 2, isWarm);
        EXPECT_EQ(session.usage().variantsTimed == 0, isWarm);
        shared->autotuner->save();
        cache->save();
    }
}

}  // namespace

}  // namespace minnow::impl::test
