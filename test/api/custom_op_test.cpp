#include <gmock/gmock.h>
#include <unistd.h>

#include <minnow/Interpreter.hpp>

#include "converter/converter.hpp"
#include "core/base/os/files.hpp"
#include "core/base/os/mapping.hpp"
#include "support/graphs.hpp"

namespace minnow {
namespace {

using testing::ElementsAre;

// Protobuf's wire format, with the field numbers of onnx.proto.
std::string varint(size_t value) {
    return value < 128 ? std::string(1, static_cast<char>(value)) : static_cast<char>(value | 128) + varint(value >> 7);
}
std::string field(size_t number, size_t value) { return varint(number << 3) + varint(value); }
std::string field(size_t number, const std::string& bytes) {
    return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

/// z = -com.example.Repeat<times = 2>(relu(x)), over a list of any length.
std::unique_ptr<Interpreter> repeater() {
    const auto node = [](const std::string& op, const std::string& input, const std::string& output) {
        return field(1, input) + field(2, output) + field(4, op);
    };
    const std::string times = field(1, "times") + field(3, 2) + field(20, 2);
    const std::string list = field(2, field(1, field(1, 1) + field(2, field(1, field(2, "n")))));
    const std::string graph = field(1, node("Relu", "x", "a")) +
                              field(1, node("Repeat", "a", "own") + field(5, times) + field(7, "com.example")) +
                              field(1, node("Neg", "own", "z")) + field(11, field(1, "x") + list) +
                              field(12, field(1, "z"));
    const std::string path = testing::TempDir() + "custom" + std::to_string(getpid()) + ".onnx";
    impl::writeFile(path, field(7, graph) + field(8, field(2, 21)));
    const std::string file = impl::test::fileOf(impl::converter::importModel(path, {.allowCustomOps = true}));
    std::filesystem::remove(path);
    return Interpreter::createFromBuffer(file.data(), file.size());
}

CustomOp repeat() {
    return {.resize =
                [](OpCall& call) {
                    call.outputs[0].resize({call.inputs[0].shape()[0] * *call.attributes.at("times").host<int64_t>()});
                },
            .run =
                [](OpCall& call) {
                    for (int64_t i = 0; i < call.outputs[0].elementSize(); ++i)
                        call.outputs[0].host<float>()[i] = call.inputs[0].host<float>()[i % call.inputs[0].shape()[0]];
                }};
}

std::vector<float> runWith(const Interpreter& net, const Interpreter::SessionPointer& session,
                           const std::vector<float>& x) {
    Tensor* input = net.getSessionInput(session);
    net.resizeTensor(input, {std::ssize(x)});
    std::ranges::copy(x, input->host<float>());
    net.runSession(session);
    const Tensor* output = net.getSessionOutput(session);
    return {output->host<float>(), output->host<float>() + output->elementSize()};
}

auto failureWith(const CustomOp& op, const std::string& name = "com.example.Repeat") {
    return [=] {
        const auto net = repeater();
        runWith(*net, net->createSession({.customOps = {{name, op}}}), {1});
    };
}

auto says(const std::string& text) {
    return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr("\"own\""), testing::HasSubstr(text)));
}

class CustomOpBetweenKernels : public testing::TestWithParam<Backend> {};

TEST_P(CustomOpBetweenKernels, FollowsItsShapeRuleAndIsNoFallback) {
    const auto net = repeater();
    const auto session =
        net->createSession({.backends = {GetParam()}, .strict = true, .customOps = {{"com.example.Repeat", repeat()}}});
    EXPECT_THAT(runWith(*net, session, {1, -2, 3}), ElementsAre(-1, 0, -3, -1, 0, -3));
    EXPECT_THAT(runWith(*net, session, {5}), ElementsAre(-5, -5));
}

INSTANTIATE_TEST_SUITE_P(Api, CustomOpBetweenKernels, testing::Values(Backend::Cpu, Backend::Vulkan),
                         [](const auto& info) { return std::string(nameOf(info.param)); });

TEST(CustomOp, MustBeRegistered) { EXPECT_THAT(failureWith(repeat(), "com.example.Other"), says("not registered")); }

TEST(CustomOp, FailsWithWhatItThrows) {
    const auto complain = [](OpCall& /*call*/) { throw std::runtime_error("too odd"); };
    EXPECT_THAT(failureWith({complain, repeat().run}), says("too odd"));
    EXPECT_THAT(failureWith({repeat().resize, complain}), says("too odd"));
}

TEST(CustomOp, MayNotChangeTheRankOrResizeWhileItRuns) {
    const auto toMatrix = [](OpCall& call) { call.outputs[0].resize({2, 2}); };
    EXPECT_THAT(failureWith({toMatrix, repeat().run}), says("its shape rule gives [2, 2]"));
    EXPECT_THAT(failureWith({repeat().resize, toMatrix}), says("an output"));
}

TEST(CustomOp, LivesAsLongAsItsSession) {
    auto state = std::make_shared<int>();
    const std::weak_ptr<int> watched = state;
    const auto net = repeater();
    auto session = net->createSession(
        {.customOps = {{"com.example.Repeat", {repeat().resize, [state = std::move(state)](OpCall& /*call*/) {}}}}});
    EXPECT_FALSE(watched.expired());
    session.reset();
    EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace minnow
