#include <utility>

#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Runs a session whose output 1 feeds its input 1 as state, beside the reference kernels, for which the test copies
/// that output to the input itself.
class Stream {
public:
    Stream(const std::string& target, const std::shared_ptr<const Graph>& graph, const Sizes& first)
        : session(graph, backendsFor(target), {.states = {{"x1", "y1"}}}),
          reference_(graph, {}),
          state_(session.input(1).type(), first) {}

    void step(const Sizes& sizes) {
        std::vector<Tensor> inputs;
        inputs.push_back(seeded(sizes, ++steps_));
        inputs.push_back(state_.denseCopy());
        session.run(std::span(inputs).first(1));
        reference_.run(inputs);
        expectClose(session.output(0), reference_.output(0));
        state_ = reference_.output(1).denseCopy();
    }

    void expectState() {
        expectClose(session.input(1), state_);
        expectClose(session.output(1), state_);
    }

    void write(Tensor state) {
        session.resizeInput(1, state.sizes());
        session.input(1).assign(state);
        state_ = std::move(state);
    }

    void reset(const Sizes& first) {
        session.resetState();
        state_ = Tensor(state_.type(), first);
    }

    Session session;

private:
    Session reference_;
    Tensor state_;
    uint32_t steps_ = 0;
};

/// Attention over a cache [batch, 2, past, depth].
std::shared_ptr<const Graph> decoder(int64_t depth) {
    Net net;
    const Var x = net.input({Dim::symbol("batch"), 2, Dim::symbol("new"), depth});
    const Var past = net.input({Dim::symbol("batch"), 2, Dim::symbol("past"), depth});
    const Var keys = concat({past, matmul(x, net.weights({depth, depth}))}, 2);
    return net.finish({matmul(softmax(matmul(x, transpose(keys, {0, 1, 3, 2})), -1), keys), keys});
}

std::shared_ptr<const Graph> recurrent() {
    Net net;
    const Var x = net.input({Dim::symbol("batch"), 6});
    const Var hidden = tanh(x + matmul(net.input({Dim::symbol("batch"), 6}), net.weights({6, 6})));
    return net.finish({hidden * 2, hidden});
}

TEST_P(EveryBackend, StateIsHandedOnAndCanBeReadWrittenAndReset) {
    Stream stream(GetParam(), recurrent(), {3, 6});
    EXPECT_THAT(stream.session.stateWarnings(), IsEmpty());
    for (int i = 0; i < 3; ++i) stream.step({3, 6});
    stream.expectState();
    stream.step({3, 6});
    stream.session.trim();
    stream.step({3, 6});
    stream.write(seeded({2, 6}, 9));
    stream.step({2, 6});
    stream.reset({5, 6});
    stream.step({5, 6});
    stream.step({5, 6});
}

TEST_P(EveryBackend, AKvCacheGrowsInPlace) {
    Stream stream(GetParam(), decoder(8), {2, 2, 0, 8});
    EXPECT_THAT(stream.session.stateWarnings(), IsEmpty());
    for (const int64_t tokens : {5, 1, 1, 24, 1, 1, 1}) stream.step({2, 2, tokens, 8});
    // Only the kernels that read the KV cache move as many bytes as it holds. None copies it.
    for (const KernelReport& kernel : stream.session.kernels()) {
        if (kernel.op == Concat::kName) {
            EXPECT_LT(kernel.load.bytes, 2 * 2 * 34 * 8 * sizeof(float) / 4) << kernel.name;
        }
    }
    stream.expectState();
    stream.step({2, 2, 1, 8});
    stream.session.trim();
    stream.step({2, 2, 1, 8});
    stream.write(seeded({1, 2, 3, 8}, 9));
    stream.step({1, 2, 2, 8});
    stream.reset({3, 2, 0, 8});
    stream.step({3, 2, 1, 8});
    stream.step({3, 2, 1, 8});
}

TEST_P(EveryBackend, AnFp16CacheGrowsInPlace) {
    Net net;
    const Var x = net.input({1, 2, Dim::symbol("new"), 8});
    const Var past = net.input({1, 2, Dim::symbol("past"), 8}, DataType::Float16);
    // The new keys are exact in fp16, so it does not matter when they are rounded.
    const Var keys = concat({cast(past, DataType::Float32), round(x * 8) / 8}, 2);
    const Var y = matmul(softmax(matmul(x, transpose(keys, {0, 1, 3, 2})), -1), keys);
    Stream stream(GetParam(), net.finish({y, cast(keys, DataType::Float16)}), {1, 2, 0, 8});
    EXPECT_THAT(stream.session.stateWarnings(), IsEmpty());
    for (const int64_t tokens : {5, 1, 30, 1}) stream.step({1, 2, tokens, 8});
    stream.expectState();
    stream.step({1, 2, 1, 8});
}

/// A merged decoder. Its inputs are the token, whether to use the caches, the encoder's result, and the two caches.
std::shared_ptr<const Graph> mergedDecoder() {
    Net net;
    const Var x = net.input({1, 2, Dim::symbol("new"), 8});
    const Var usesCache = net.input({1}, DataType::Bool);
    const Var encoded = net.input({1, 2, Dim::symbol("frames"), 8});
    const Var past = net.input({1, 2, Dim::symbol("past"), 8});
    const Var cross = net.input({1, 2, Dim::symbol("kept"), 8});
    const auto attend = [](Var q, Var keys) { return matmul(softmax(matmul(q, moveAxis(keys, 3, 2)), -1), keys); };
    const auto later = [&](Subgraph& graph) {
        const Var keys = concat({graph(past), tanh(graph(x))}, 2);
        return Vars{attend(attend(graph(x), keys), graph(cross)), keys, keys.constant(seeded({0, 2, 1, 8}, 1))};
    };
    const auto first = [&](Subgraph& graph) {
        const Var keys = tanh(graph(x));
        const Var projected = graph(encoded) * 2;
        return Vars{attend(attend(graph(x), keys), projected), keys, projected};
    };
    return net.finish(branch(usesCache, later, first));
}

TEST_P(EveryBackend, AMergedDecoderKeepsBothOfItsCaches) {
    const auto graph = mergedDecoder();
    Session session(graph, backendsFor(GetParam()), {.states = {{"x3", "y1"}, {"x4", "y2"}}});
    EXPECT_THAT(session.stateWarnings(), IsEmpty());
    const Tensor& kept = session.input(4);
    Session reference(graph, {});
    std::vector<Tensor> inputs;
    for (int i = 0; i < 5; ++i) inputs.push_back(seeded({1, 2, 1, 8}, 1));
    uint32_t seed = 0;
    // A sequence starts at each 0, with no reset.
    for (const int64_t tokens : {0, 1, 1, 40, 1, 0, 2, 1}) {
        inputs[0] = seeded({1, 2, tokens > 0 ? tokens : 3, 8}, ++seed);
        inputs[1] = Tensor::ofIntegers(DataType::Bool, {1}, {tokens > 0 ? 1 : 0});
        if (tokens == 0) inputs[2] = seeded({1, 2, 4 + seed, 8}, seed);
        session.run(std::span(inputs).first(3));
        reference.run(inputs);
        expectClose(session.output(0), reference.output(0));
        inputs[3] = reference.output(1).denseCopy();
        if (tokens == 0) inputs[4] = reference.output(2).denseCopy();
        if (seed == 4) expectClose(session.output(1), inputs[3]);
    }
    EXPECT_EQ(kept.deviceData() != nullptr, session.backends().size() > 1);
    for (const KernelReport& kernel : session.kernels()) {
        if (kernel.op == Concat::kName) {
            EXPECT_LE(kernel.load.bytes, 2 * 2 * 8 * sizeof(float)) << kernel.name;
        }
    }
    expectClose(session.input(3), inputs[3]);
    expectClose(session.input(4), inputs[4]);
}

TEST_P(EveryGpu, ACacheThatCannotGrowInPlaceSaysSo) {
    Stream stream(GetParam(), decoder(3), {1, 2, 0, 3});
    EXPECT_THAT(stream.session.stateWarnings(), ElementsAre(HasSubstr("each run copies it: x1")));
    for (const int64_t tokens : {2, 1, 1}) stream.step({1, 2, tokens, 3});
    stream.expectState();
}

TEST_P(EveryBackend, ACancelledRunLeavesTheState) {
    for (const bool grows : {false, true}) {
        const Sizes sizes = grows ? Sizes{1, 2, 1, 8} : Sizes{1, 6};
        Stream stream(GetParam(), grows ? decoder(8) : recurrent(), grows ? Sizes{1, 2, 0, 8} : sizes);
        stream.step(sizes);
        const auto cancel = [&](const KernelReport& /*kernel*/, bool /*isDone*/) { stream.session.cancel(); };
        EXPECT_THAT([&] { stream.session.run(cancel); }, failsWith("cancelled"));
        stream.step(sizes);
    }
}

TEST(State, AnOutputMayBeAnotherState) {
    Net net;
    const Var x = net.input({1});
    const Var first = net.input({1});
    const Var second = net.input({1});
    Session session(net.finish({second * 1, x * 1, first}), backendsFor("baseline"),
                    {.states = {{"x1", "y1"}, {"x2", "y2"}}});
    std::vector<double> delayed;
    for (int i = 1; i < 5; ++i) {
        session.input(0).setReal(0, i);
        session.run();
        delayed.push_back(session.output(0).real(0));
    }
    EXPECT_THAT(delayed, ElementsAre(0, 0, 1, 2));
}

TEST(State, AnAxisWithANameOfItsOwnDoesNotGrow) {
    Net net;
    const Var x = net.input({Dim::symbol("batch"), 2});
    const Var before = net.input({Dim::symbol("other"), 2});
    Session session(net.finish({before + 1, x * 2}), backendsFor("baseline"), {.states = {{"x1", "y1"}}});
    const Tensor given = seeded({3, 2}, 1);
    session.run({&given, 1});
    EXPECT_EQ(session.output(0).reals(), std::vector(6, 1.0));
}

TEST_P(EveryBackend, AResetKeepsTheStatesAddress) {
    Stream stream(GetParam(), recurrent(), {3, 6});
    stream.step({3, 6});
    const std::byte* address = stream.session.input(1).data();
    stream.step({3, 6});
    stream.reset({3, 6});
    EXPECT_EQ(stream.session.input(1).data(), address);
    stream.step({3, 6});
}

TEST_P(EveryBackend, OutputsOfOneValueHaveMemoryOfTheirOwn) {
    Net net;
    const Var x = net.input({Dim::symbol("n")});
    const Var twice = x * 2;
    const auto session = open(net.finish({twice, twice, x}));
    session->resizeInput(0, {1});
    std::array<float, 4> memory{3};
    const auto place = [&](size_t i) { return std::as_writable_bytes(std::span(memory).subspan(i, 1)); };
    session->bindInput(0, place(0));
    for (size_t i = 0; i < 3; ++i) session->bindOutput(i, place(i + 1));
    session->run();
    EXPECT_THAT(memory, ElementsAre(3, 6, 6, 3));
}

TEST(ChosenOutputs, DoWithoutTheInputsThatTheyDoNotRead) {
    Net net;
    const Var unread = net.input({Dim::symbol("n")});
    const Var doubled = net.input({Dim::symbol("n")}) * 2;
    Session session(net.finish({doubled, doubled + unread}), backendsFor("baseline"), {.outputs = {"y0"}});
    session.resizeInput(1, {5});
    session.run();
    EXPECT_THAT(session.output(0).sizes(), ElementsAre(5));
}

TEST(State, APairThatDoesNotFitIsRefused) {
    EXPECT_THAT([] { Session(recurrent(), {}, {.states = {{"x1", "z"}}}); }, failsWith("no output \"z\""));
    Net net;
    const auto graph = net.finish({sum(net.input({4}), {0})});
    EXPECT_THAT([&] { Session(graph, {}, {.states = {{"x0", "y0"}}}); }, failsWith("cannot be the next input"));
}

TEST_P(EveryBackend, OneSessionTakesAnothersOutputEvenAfterThatIsGone) {
    Net net;
    const auto graph = net.finish({exp(net.input({Dim::symbol("n"), 3}))});
    for (const std::string& target : {GetParam(), std::string("baseline")}) {
        auto first = open(graph);
        Session second(graph, backendsFor(target));
        Session reference(graph, {});
        second.linkInput(0, *first, 0);
        for (const int64_t n : {2, 2, 7}) {
            const std::vector<Tensor> inputs = inputsFor(*graph, {{"n", n}});
            first->run(inputs);
            reference.run(inputs);
            const Tensor between = reference.output(0).denseCopy();
            reference.run({&between, 1});
            if (n == 7) first.reset();
            second.run();
            expectClose(second.output(0), reference.output(0));
            if (first) expectClose(first->output(0), between);
        }
    }
}

TEST_P(EveryGpu, StateAndWhatAnotherSessionTakesStayOnTheDevice) {
    Session first(recurrent(), backendsFor(GetParam()), {.states = {{"x1", "y1"}}});
    Session second(recurrent(), backendsFor(GetParam()));
    second.linkInput(0, first, 0);
    const std::array<const Tensor*, 4> kept{&first.input(1), &first.output(0), &first.output(1), &second.input(0)};
    for (int i = 0; i < 2; ++i) {
        first.run();
        second.run();
        for (const Tensor* tensor : kept) EXPECT_NE(tensor->deviceData(), nullptr);
    }
    EXPECT_THAT(Session(decoder(8), backendsFor(GetParam()), {.states = {{"x1", "y1"}}}).kernels(),
                Contains(testing::Field(&KernelReport::name, "download")).Times(1));
}

TEST_P(EveryBackend, ACallbackHearsOfEachKernel) {
    const auto graph = recurrent();
    const auto session = open(graph);
    expectRight(*session, inputsFor(*graph, {{"batch", 2}}));
    const Tensor expected = session->output(0).denseCopy();
    session->output(0).setReal(0, 99);
    std::array<std::vector<std::string>, 2> heard;
    session->run([&](const KernelReport& kernel, bool isDone) {
        if (!kernel.nodes.empty()) heard[isDone ? 1 : 0].push_back(kernel.name);
    });
    EXPECT_THAT(heard, testing::Each(kernelNames(*session)));
    EXPECT_THAT(heard[0], Not(IsEmpty()));
    expectClose(session->output(0), expected);
}

TEST_P(EveryBackend, TrimmingFreesTheWorkingMemory) {
    Net net;
    const auto graph = net.finish({sum(stored(exp(net.input({64, 1024}))), {1})});
    const auto session = open(graph);
    session->run();
    const int64_t before = session->usage().activationBytes;
    session->trim();
    EXPECT_LT(session->usage().activationBytes, before / 100);
    expectRight(*session, inputsFor(*graph));
}

}  // namespace
}  // namespace minnow::impl::test
