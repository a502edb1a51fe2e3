#pragma once

#include <gmock/gmock.h>

#include "converter/lowering/algebra.hpp"
#include "converter/lowering/control_flow.hpp"
#include "core/base/error.hpp"
#include "core/format/model_file.hpp"

namespace minnow::impl::test {

using namespace converter;

/// Floats from -1 to 1, or integers from 0 to 4, that depend only on the seed.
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

/// The bytes of its .minnow file.
inline std::string fileOf(const Graph& graph) { return std::string(writeModel(graph).text()); }

/// Square, over two axes.
Window window(int64_t stride = 1, int64_t pad = 0, int64_t dilation = 1);
/// With seeded weights, and the padding that keeps the size.
Var conv(Net& net, Var x, int64_t outputs, int64_t kernel = 1, int64_t stride = 1, int64_t groups = 1);
inline Var relu(Var x) { return call(Function::Relu, {x}); }

/// A view of all of x, so that nothing fuses across it and x is stored: in an image, or in 16 bits, where it may be.
inline Var stored(Var x) { return add(Slice{{0}, {1}}, {x, x.integers({0}), x.integers({kEnd})}); }

inline auto failsWith(const std::string& text) { return testing::ThrowsMessage<Error>(testing::HasSubstr(text)); }

}  // namespace minnow::impl::test
