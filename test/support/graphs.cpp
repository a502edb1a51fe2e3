#include "support/graphs.hpp"

#include <cmath>
#include <random>

namespace minnow::impl::test {

Tensor seeded(const Sizes& sizes, uint32_t seed, DataType type) {
    Tensor tensor(type, sizes);
    std::mt19937 random(seed);
    for (int64_t i = 0; i < tensor.count(); ++i) {
        const double share = static_cast<double>(random()) * 0x1p-32;
        tensor.setReal(i, isFloat(type) ? 2 * share - 1 : std::floor(5 * share));
    }
    return tensor;
}

Var Net::input(Shape shape, DataType type) {
    return {builder_, builder_.input(formatted("x{}", inputs_++), {type, std::move(shape)})};
}

std::shared_ptr<const Graph> Net::finish(const Vars& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) builder_.output(formatted("y{}", i), outputs[i].id());
    return std::make_shared<const Graph>(builder_.finish());
}

Window window(int64_t stride, int64_t pad, int64_t dilation) {
    return {{stride, stride}, {dilation, dilation}, {pad, pad, pad, pad}};
}

Var conv(Net& net, Var x, int64_t outputs, int64_t kernel, int64_t stride, int64_t groups) {
    const Var weights = net.weights({outputs, x.shape()[1].number() / groups, kernel, kernel});
    return add(Conv{window(stride, kernel / 2), groups}, {x, weights});
}

}  // namespace minnow::impl::test
