#include <cstdlib>

#include "backend/opencl/programs.hpp"
#include "core/base/os/files.hpp"
#include "core/base/os/mapping.hpp"
#include "support/rig.hpp"

namespace minnow::impl::test {
namespace {

// PoCL has no cl_khr_fp16, so the session goes on to a plainer variant, and Clang judges the text.
TEST_P(EveryGpu, ClangCompilesTheOpenClVariantsThatCalculateInHalves) {
    if (backendOf(GetParam()) != "opencl") GTEST_SKIP() << "lavapipe runs Vulkan's";
    const Rig rig(GetParam());
    rig.device->described.limits.hasHalfArithmetic = true;
    rig.device->refused = "#define";
    std::mutex mutex;
    std::set<std::string> texts;
    rig.device->onCompile = [&](const gpu::Source& source, const gpu::Workgroup& /*workgroup*/) {
        const std::scoped_lock lock(mutex);
        if (source.arithmetic == gpu::Arithmetic::Halves) texts.insert(opencl::toOpenClC(source));
    };
    Net net;
    const auto graph = net.finish({-stored(relu(conv(net, stored(-net.input({1, 22, 9, 9})), 20, 3)))});
    rig.open(graph, {.tuning = gpu::Options::Tuning::Heavy, .isLowPrecision = true});
    EXPECT_GT(texts.size(), 3);
    const std::string path = formatted("{}{}.cl", testing::TempDir(), GetParam());
    const std::string command = formatted(
        "clang-19 -cl-std=CL1.2 -cl-single-precision-constant -target spir64 -emit-llvm -c -o /dev/null '{}'", path);
    for (const std::string& text : texts) {
        writeFile(path, text);
        ASSERT_EQ(std::system(command.c_str()), 0) << path;  // NOLINT(bugprone-command-processor)
    }
}

}  // namespace
}  // namespace minnow::impl::test
