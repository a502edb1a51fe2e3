#include "converter/lowering/conv_transpose.hpp"

#include <algorithm>

#include "core/base/integers.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::converter {

// With a stride s, the outputs p, p + s, p + 2s, ... are a plain convolution of x with every s-th weight. So one Conv
// computes all s phases as further output channels, and a transpose interleaves them.
Var convTranspose(Var x, Var weights, const Window& window, int64_t groups, const Vars& starts, const Vars& sizes) {
    const Sizes kernel = kernelOf(weights.shape());
    const int64_t count = std::ssize(kernel);
    const int64_t area = countOf(kernel);
    slide(window, kernel, Shape(count + 2, unknownSize()));  // It checks the numbers.
    Window plain{Sizes(count, 1), Sizes(count, 1), Sizes(2 * count, 0), {}, false, window.channelsLast};
    Sizes taps;
    std::vector<Sizes> table{{0}};  // By phase and tap: the place in the kernel, or `area` or more for none.
    for (int64_t i = 0; i < count; ++i) {
        const int64_t stride = window.strides[i];
        const int64_t spread = stride == 1 ? 1 : window.dilations[i];
        plain.dilations[i] = window.dilations[i] / spread;
        taps.push_back(divideUp((kernel[i] - 1) * spread + 1, stride));
        plain.pads[i] = plain.pads[count + i] = (taps[i] - 1) * plain.dilations[i];
        constexpr int64_t kMostPlaces = 1 << 18;
        if (stride * taps[i] > kMostPlaces / (std::ssize(table) * std::ssize(table[0])))
            unsupported("its kernel and strides span more than {} cells", kMostPlaces);
        std::vector<Sizes> finer;
        for (const Sizes& places : table) {
            for (int64_t phase = 0; phase < stride; ++phase) {
                Sizes& row = finer.emplace_back();
                for (const int64_t place : places) {
                    for (int64_t cell = phase + (taps[i] - 1) * stride; cell >= 0; cell -= stride) {
                        const bool exists = cell % spread == 0 && cell / spread < kernel[i];
                        row.push_back(exists ? std::min(place * kernel[i] + cell / spread, area) : area);
                    }
                }
            }
        }
        table = std::move(finer);
    }

    Vars rows;
    for (const Sizes& places : table) rows.push_back(x.integers(places));
    const int64_t phases = std::ssize(table);
    Var w = splitAxis(fitAxis(mergeAxes(weights, 2, weights.rank()), 2, x.integers({area + 1})), 0, {groups, -1});
    w = transpose(gather(w, 3, {stack(rows, 0)}), {0, 3, 2, 1, 4});  // [group, phase, output, input, tap]
    Var y = add(Conv{plain, groups}, {x, splitAxis(mergeAxes(w, 0, 3), 2, taps)});

    // [batch, outputs, phases..., spatial...], or [batch, spatial..., phases..., outputs].
    const bool isLast = window.channelsLast;
    y = isLast ? splitAxis(splitAxis(y, -1, {phases, -1}), -2, window.strides)
               : splitAxis(mergeAxes(moveAxis(splitAxis(y, 1, {groups, phases, -1}), 2, 3), 1, 3), 2, window.strides);
    Axes order{0};
    Vars shape{y.size(0)};
    Vars before{x.integers({0})};
    Vars after = before;
    const auto addOutputs = [&](int64_t axis) {
        order.push_back(axis);
        shape.push_back(y.size(axis));
        for (Vars* pads : {&before, &after}) pads->push_back(x.integers({0}));
    };
    if (!isLast) addOutputs(1);
    for (int64_t i = 0; i < count; ++i) {
        const auto [cells, phase] = isLast ? std::pair(1 + i, 1 + count + i) : std::pair(2 + count + i, 2 + i);
        order.insert(order.end(), {cells, phase});
        shape.push_back(y.size(cells) * y.size(phase));
        before.push_back(-starts[i]);
        after.push_back(starts[i] + sizes[i] - shape.back());
    }
    if (isLast) addOutputs(y.rank() - 1);
    return pad(reshape(transpose(y, order), shape), concat({concat(before), concat(after)}), x.scalar(0));
}

}  // namespace minnow::impl::converter
