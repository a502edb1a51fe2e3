#include "converter/onnx/ops/ops.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::onnx {
namespace {

Window readWindow(SourceNode& n) {
    using Padding = Window::Padding;
    const size_t axes = std::max<int64_t>(n[0].rank() - 2, 0);
    return {.strides = n.integers("strides", Sizes(axes, 1)),
            .dilations = n.integers("dilations", Sizes(axes, 1)),
            .pads = n.integers("pads", Sizes(2 * axes, 0)),
            .padding = n.choice<Padding>("auto_pad", {{"NOTSET", Padding::Explicit},
                                                      {"", Padding::Explicit},
                                                      {"VALID", Padding::Explicit},
                                                      {"SAME_UPPER", Padding::SameAfter},
                                                      {"SAME_LOWER", Padding::SameBefore}})};
}

Results conv(SourceNode& n) {
    const Sizes kernel = kernelOf(n[1].shape());
    if (const Sizes given = n.integers("kernel_shape", kernel); given != kernel) {
        invalid("the kernel_shape {} is not the weights' {}", toText(given), toText(kernel));
    }
    const Var y = add(Conv{readWindow(n), n.integer("group", 1)}, {n[0], n[1]});
    const std::optional<Var> bias = n.optional(2);
    return bias ? y + alongAxis(*bias, 1, y.rank()) : y;
}

Var pool(SourceNode& n, Pool::Kind kind) {
    Window window = readWindow(n);
    window.roundUp = n.flag("ceil_mode");
    return add(Pool{kind, n.integers("kernel_shape"), std::move(window)}, {n[0]});
}

Results maxPool(SourceNode& n) {
    n.ignore("storage_order");  // It is for the second output.
    return pool(n, Pool::Kind::Max);
}

Results gemm(SourceNode& n) {
    const auto scaled = [&](Var x, std::string_view name) {
        const double factor = n.real(name, 1);
        return factor == 1 ? x : x * factor;
    };
    const Var a = n.flag("transA") ? transpose(n[0], {1, 0}) : n[0];
    const Var b = n.flag("transB") ? transpose(n[1], {1, 0}) : n[1];
    const Var y = scaled(add(MatMul{}, {a, b}), "alpha");
    const std::optional<Var> c = n.optional(2);
    return n.real("beta", 1) != 0 && c ? y + scaled(*c, "beta") : y;
}

Results batchNorm(SourceNode& n) {
    n.ignore("momentum");
    n.ignore("is_test");
    if (n.flag("training_mode") || !n.flag("spatial", true))
        unsupported("only inference over whole channels is supported");
    const Var x = n[0];
    const auto channels = [&](int index) {
        return alongAxis(cast(n[index], x.type()), std::min<int64_t>(1, x.rank() - 1), x.rank());
    };
    const Var scale = channels(1) / sqrt(channels(4) + n.real("epsilon", 1e-5));
    return x * scale + (channels(2) - channels(3) * scale);
}

constexpr Lowering kLowerings[] = {
    {"AveragePool",
     [](SourceNode& n) -> Results {
         return pool(n, n.flag("count_include_pad") ? Pool::Kind::AveragePadded : Pool::Kind::Average);
     }},
    {"BatchNormalization", batchNorm},
    {"Conv", conv},
    {"Gemm", gemm},
    {"MatMul", [](SourceNode& n) -> Results { return matmul(n[0], n[1]); }},
    {"MaxPool", maxPool},
};

}  // namespace

Lowerings networkOps() { return kLowerings; }

}  // namespace minnow::impl::onnx
