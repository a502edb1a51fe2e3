// Tests the .minnow format: a round trip, and the errors for files that are wrong, damaged or from a newer release.

#include "core/format/header.hpp"
#include "model_generated.h"
#include "support/quantized.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

Graph read(const std::string& file) { return readModel(Bytes::copy(file)); }

std::shared_ptr<const Graph> variedGraph() {
    Net net;
    const Var x = net.input({Dim::symbol("n"), 4, 6, 6});
    const Var pooled = add(Pool{Pool::Kind::Average, {2, 2}, window(2, 1)}, {conv(net, x, 4, 3, 1, 2)});
    const Var padded = add(Pad{Pad::Mode::Reflect}, {pooled, x.integers({0, 0, 1, 0, 0, 0, 0, 2}), x.scalar(0)});
    const Var picked = add(Gather{1}, {transpose(concat({padded, padded}, 1), {0, 1, 3, 2}), x.integers({7, 0})});
    return net.finish(branch(
        reduce(Reduce::Kind::Max, x, {0, 1, 2, 3}) < 5,
        [&](Subgraph& inner) {
            return Vars{matmul(inner(picked),
                               inner(transpose(quantizedWeights(net, {3, 5}, {DataType::UInt4, 1, 8, true}), {1, 0})))};
        },
        [&](Subgraph& inner) { return Vars{inner(picked)}; }));
}

TEST(Format, AModelComesBackWhole) {
    const auto graph = variedGraph();
    const std::string file = fileOf(*graph);
    const auto again = std::make_shared<const Graph>(read(file));
    EXPECT_EQ(toText(again->values[again->inputs[0].value].shape), "[n, 4, 6, 6]");
    Session before(graph, {});
    Session after(again, {});
    before.run(inputsFor(*graph, {{"n", 2}}));
    after.run(inputsFor(*graph, {{"n", 2}}));
    expectClose(after.output(0), before.output(0), 0);
}

TEST(Format, EachKindOfWrongFileIsNamed) {
    const std::string file = fileOf(*variedGraph());
    std::string newer = file;
    newer[offsetof(FileHeader, version)] = 9;
    EXPECT_THAT([] { read(""); }, failsWith("empty"));
    EXPECT_THAT([] { read("version https://git-lfs.github.com/spec/v1"); }, failsWith("Git LFS pointer"));
    EXPECT_THAT([] { read("<!DOCTYPE html>"); }, failsWith("not a .minnow file"));
    EXPECT_THAT([&] { read(file.substr(0, file.size() - 1)); }, failsWith("cut off"));
    EXPECT_THAT([&] { read(newer); }, failsWith("newer release of Minnow: it has format version 9"));
}

TEST(Format, AnUnknownFunctionPointsToANewerRelease) {
    std::string file = fileOf(*variedGraph());
    for (size_t at = 0; (at = file.find("less", at)) != std::string::npos;) file[at] = 'z';
    EXPECT_THAT([&] { read(file); }, failsWith("newer release of Minnow: it uses an unknown function"));
}

TEST(Format, AnUnknownOpOrTypePointsToANewerRelease) {
    Net net;
    const Var x = net.input({3}, DataType::Int32);
    const std::string file = fileOf(*net.finish({x + x}));
    const auto readWithUnknown = [&](const void* table, flatbuffers::voffset_t field) {
        const uint8_t* at = static_cast<const flatbuffers::Table*>(table)->GetAddressOf(field);
        read(std::string(file).replace(reinterpret_cast<const char*>(at) - file.data(), 1, 1, 120));
    };
    const schema::Graph& graph = *schema::GetModel(&file[sizeof(FileHeader)])->graph();
    EXPECT_THAT([&] { readWithUnknown(graph.nodes()->Get(0), schema::Node::VT_OP_TYPE); },
                failsWith("newer release of Minnow: it uses an unknown op"));
    EXPECT_THAT([&] { readWithUnknown(graph.inputs()->Get(0), schema::Input::VT_TYPE); },
                failsWith("newer release of Minnow: it uses an unknown type"));
}

TEST(Format, ADamagedByteGivesAnErrorOrAModel) {
    const std::string file = fileOf(*variedGraph());
    int refused = 0;
    for (size_t i = 0; i < file.size(); ++i) {
        std::string damaged = file;
        damaged[i] = static_cast<char>(damaged[i] ^ (1 << i % 8));
        try {
            read(damaged);
        } catch (const Error&) {
            ++refused;
        }
    }
    EXPECT_GT(refused, file.size() / 4);
}

}  // namespace
}  // namespace minnow::impl::test
