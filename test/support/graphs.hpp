// Builds the small graphs that tests run, with seeded weights and inputs.

#pragma once

#include <gmock/gmock.h>

#include "converter/lowering/algebra.hpp"
#include "core/base/error.hpp"
#include "core/composite/control_flow.hpp"
#include "core/format/model_file.hpp"

namespace minnow::impl::test {

using namespace converter;

/// Returns floats from -1 to 1, or integers from 0 to 4, that depend only on the seed.
Tensor seeded(const Sizes& sizes, uint32_t seed, DataType type = DataType::Float32);

/// A graph under construction.
class Net {
public:
    GraphBuilder& builder() { return builder_; }
    /// The inputs are named "x0", "x1", ...
    Var input(Shape shape, DataType type = DataType::Float32);
    Var constant(Tensor tensor) { return {builder_, builder_.constant(std::move(tensor))}; }
    Var weights(const Sizes& sizes) { return constant(seeded(sizes, ++seed_)); }
    /// The outputs are named "y0", "y1", ...
    std::shared_ptr<const Graph> finish(const Vars& outputs);

private:
    GraphBuilder builder_;
    int inputs_ = 0;
    uint32_t seed_ = 100;
};

/// Returns the bytes of the graph's .minnow file.
inline std::string fileOf(const Graph& graph) { return std::string(writeModel(graph).text()); }

/// Returns a 2-D window with the same stride, padding and dilation on both axes.
Window window(int64_t stride = 1, int64_t pad = 0, int64_t dilation = 1);
/// Adds a Conv with seeded weights and "same" padding.
Var conv(Net& net, Var x, int64_t outputs, int64_t kernel = 1, int64_t stride = 1, int64_t groups = 1);
inline Var relu(Var x) { return call(Function::Relu, {x}); }

/// Returns a view of all of x. Nothing fuses across it, so x is stored, as an image or in fp16 if the backend allows.
inline Var stored(Var x) { return add(Slice{{0}, {1}}, {x, x.integers({0}), x.integers({kEnd})}); }

inline auto failsWith(const std::string& text) { return testing::ThrowsMessage<Error>(testing::HasSubstr(text)); }

}  // namespace minnow::impl::test
