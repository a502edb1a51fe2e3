// Lowers MNN's Pooling and Pooling3D. MNN has its own rules for windows at the edges, and for which padding an average
// counts, so one op may become several primitives.

#include <array>
#include <utility>

#include "converter/mnn/ops/windows.hpp"

namespace minnow::impl::mnn {
namespace {

Var poolGlobally(Operator& n, Var x, bool averages) {
    return reduce(averages ? Reduce::Kind::Mean : Reduce::Kind::Max, x,
                  axesOf(x.rank(), {0, x.axis(n.hasChannelsLast() ? -1 : 1)}));
}

/// Pooling3D accepts any rank. Its average excludes the padding.
Results pool3d(Operator& n) {
    const auto& p = n.parameter<wire::Pool3D>();
    if (p.is_global()) return poolGlobally(n, n[0], p.averages());
    const Sizes kernel = numbersOf(p.kernel());
    const Sizes given = p.padding() == wire::Padding::Explicit ? numbersOf(p.pads()) : Sizes{};
    Sizes strides = numbersOf(p.strides());
    strides.resize(kernel.size(), 1);
    Sizes pads(2 * kernel.size());
    for (size_t i = 0; i < pads.size() && !given.empty(); ++i) pads[i] = given[i % given.size()];
    const auto padding = p.padding() == wire::Padding::Same ? Window::Padding::SameAfter : Window::Padding::Explicit;
    return pooled(p.averages() ? Pool::Kind::Average : Pool::Kind::Max, n[0], kernel,
                  {strides, Sizes(kernel.size(), 1), pads, padding, false, n.hasChannelsLast()});
}

/// This describes a 2-D pool, which may need more than one primitive to follow MNN's rules for the edges.
struct Pooling {
    Var x;
    Window window;
    Sizes kernel;

    int64_t axis(int64_t i) const { return (window.channelsLast ? 1 : 2) + i; }
    Var along(int64_t i, Var list) const { return alongAxis(list, axis(i), 4); }

    /// Returns the padding before spatial axis i, given the pool's result y.
    Var before(int64_t i, Var y) const {
        if (window.padding == Window::Padding::Explicit) return x.integers({window.pads[i]});
        return maximum((y.size(axis(i)) - 1) * x.integer(window.strides[i]) + x.integer(kernel[i]) - x.size(axis(i)),
                       0) /
               2;
    }

    /// In ceil mode, MNN keeps a last window that starts past the feature map. Its maximum is the edge's value, and its
    /// mean is 0.
    Var pool(Pool::Kind kind) const {
        Var y = x;
        Window inner = window;
        std::array<std::optional<Var>, 2> counts;
        for (int64_t i = 0; i < 2 && window.roundUp; ++i) {
            const int64_t pads = window.pads[i] + window.pads[2 + i];
            const int64_t stride = window.strides[i];
            const Var count = (x.size(axis(i)) + x.integer(pads + stride - 1 - kernel[i])) / x.integer(stride) + 1;
            const Var overhang = (count - 1) * x.integer(stride) - x.size(axis(i)) - x.integer(window.pads[i] - 1);
            const bool staysInside =
                overhang.constant() ? overhang.constant()->integer(0) <= 0 : kernel[i] - window.pads[2 + i] >= stride;
            if (staysInside) continue;
            counts[i] = count;
            if (kind == Pool::Kind::Max) {
                Sizes edge(8);
                edge[4 + axis(i)] = std::exchange(inner.pads[2 + i], 0) + stride - 1;
                y = pad(y, x.integers(edge), x.scalar(0), Pad::Mode::Edge);
            }
        }
        y = pooled(kind, y, kernel, inner);
        for (int64_t i = 0; i < 2; ++i) {
            if (counts[i]) y = fitAxis(y, axis(i), *counts[i]);
        }
        return y;
    }

    /// Computes an average that counts the padding. MNN assumes as much padding after an axis as there is before it.
    Var averageWithPads() const {
        const Sizes& pads = window.pads;
        if (window.padding == Window::Padding::Explicit && pads[0] == pads[2] && pads[1] == pads[3])
            return pool(Pool::Kind::AveragePadded);
        Var y = pool(Pool::Kind::Sum);
        for (int64_t i = 0; i < 2; ++i) {
            const Var left = x.size(axis(i)) + 2 * before(i, y) - iota(y.size(axis(i))) * x.integer(window.strides[i]);
            y = y / along(i, cast(clip(left, x.integer(1), x.integer(kernel[i])), y.type()));
        }
        return y;
    }

    /// Returns, for each window, the row-major index in its plane of the first element that equals its maximum.
    Var indicesOf(Var maxima) const {
        Vars coordinates;
        for (int64_t i = 0; i < 2; ++i) {
            const Var taps = tapsOf(window, i, kernel[i], maxima.size(axis(i))) - before(i, maxima);
            coordinates.push_back(unsqueeze(clip(taps, x.integer(0), x.size(axis(i)) - 1), {1 - i, 3 - i}));
        }
        const Var isMaximum = equal(gather(x, 2, coordinates), unsqueeze(maxima, {2, 3}));
        return least(select(isMaximum, coordinates[0] * x.size(3) + coordinates[1], INT32_MAX), {2, 3}, false);
    }
};

Results pool(Operator& n) {
    const auto& p = n.parameter<wire::Pool>();
    const auto typed = [&](Var y) { return isFloat(n[0].type()) ? y : cast(roundAway(y), n[0].type()); };
    const Var input = cast(n[0], DataType::Float32);
    if (p.is_global()) return typed(poolGlobally(n, input, p.averages()));
    const bool isLine = input.rank() == 3;
    const int64_t width = n.hasChannelsLast() ? 2 : 3;
    Pooling pooling{isLine ? unsqueeze(input, {width}) : input, windowOf(p, {1, 1}, n.hasChannelsLast()),
                    n.integers(1, {p.kernel_y(), isLine ? 1 : p.kernel_x()})};
    auto& [x, window, kernel] = pooling;
    if (x.rank() != 4 || kernel.size() != 2) invalid("it needs a feature map, and two sizes for its window");
    const bool isExplicit = p.padding() == wire::Padding::Explicit;
    window.roundUp = isExplicit && p.rounds_up();
    // A window is never larger than the padded feature map.
    for (int64_t i = 0; i < 2 && window.padding == Window::Padding::Explicit; ++i) {
        const Dim size = x.shape()[pooling.axis(i)] + window.pads[i] + window.pads[2 + i];
        if (size.isNumber()) kernel[i] = std::min(kernel[i], size.number());
    }
    // By default an average counts only Caffe's padding, which is explicit and comes without a list of pads.
    const bool countsPads = p.counting() == wire::Counting::ByPadding ? isExplicit && lengthOf(p.pads()) == 0
                                                                      : p.counting() == wire::Counting::WithPads;
    const Var y = !p.averages() ? pooling.pool(Pool::Kind::Max)
                  : countsPads  ? pooling.averageWithPads()
                                : pooling.pool(Pool::Kind::Average);
    Vars results{typed(y)};
    if (n.outputCount() > 1 && !p.averages() && !n.hasChannelsLast()) results.push_back(pooling.indicesOf(y));
    for (Var& result : results) result = isLine ? squeeze(result, {width}) : result;
    return results;
}

}  // namespace

const Lowerings kPoolingOps = {{Kind::Pooling, pool}, {Kind::Pooling3D, pool3d}};

}  // namespace minnow::impl::mnn
