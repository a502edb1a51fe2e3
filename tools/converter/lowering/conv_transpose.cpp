#include "converter/lowering/conv_transpose.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/ops/window.hpp"

// With a stride s, the outputs p, p + s, p + 2s, ... are a plain convolution of x with every s-th weight. Phases whose
// taps lie alike are further output channels of one Conv, and a transpose interleaves them all. No kernel is padded
// with zeros, which would turn an infinity into NaN outside the windows that hold it.

namespace minnow::impl::converter {
namespace {

/// Phases that one Conv computes, on the spatial axes so far.
struct Phases {
    Window window{};
    Sizes kernel{};
    Sizes after{};                 ///< The padding after each axis. That before it is in the window.
    Sizes numbers{0};              ///< Of each phase, in row-major order over the strides.
    std::vector<Sizes> taps{{0}};  ///< By phase: the places in the whole kernel that it reads.
};

/// Divides each class of phases further by one more spatial axis. A phase that no weight reaches is in none.
std::vector<Phases> refined(const std::vector<Phases>& classes, int64_t kernel, int64_t stride, int64_t dilation) {
    std::map<int64_t, Sizes> tapsOfPhase;
    for (int64_t tap = kernel; tap-- > 0;) tapsOfPhase[tap * dilation % stride].push_back(tap);
    // By how far back in x their first and last taps lie.
    std::map<std::pair<int64_t, int64_t>, Sizes> alike;
    for (const auto& [phase, taps] : tapsOfPhase)
        alike[{-taps.front() * dilation / stride, taps.back() * dilation / stride}].push_back(phase);

    std::vector<Phases> finer;
    for (const Phases& coarse : classes) {
        for (const auto& [reach, phases] : alike) {
            Phases& own = finer.emplace_back(Phases{coarse.window, coarse.kernel, coarse.after, {}, {}});
            own.kernel.push_back(std::ssize(tapsOfPhase[phases[0]]));
            own.window.strides.push_back(1);
            own.window.dilations.push_back(dilation / std::gcd(dilation, stride));
            own.window.pads.push_back(-reach.first);
            own.after.push_back((kernel - 1) * dilation / stride - reach.second);
            for (size_t i = 0; i < coarse.numbers.size(); ++i) {
                for (const int64_t phase : phases) {
                    own.numbers.push_back(coarse.numbers[i] * stride + phase);
                    Sizes& places = own.taps.emplace_back();
                    for (const int64_t place : coarse.taps[i]) {
                        for (const int64_t tap : tapsOfPhase[phase]) places.push_back(place * kernel + tap);
                    }
                }
            }
        }
    }
    return finer;
}

/// The result's channels count through the groups, the class's phases, and a group's outputs.
Var convolve(Var x, Var weights, Phases phases, int64_t groups) {
    Vars rows;
    for (const Sizes& places : phases.taps) rows.push_back(x.integers(places));
    Var w = splitAxis(mergeAxes(weights, 2, weights.rank()), 0, {groups, -1});
    w = transpose(gather(w, 3, {stack(rows, 0)}), {0, 3, 2, 1, 4});  // [group, phase, output, input, tap]
    phases.window.pads.insert(phases.window.pads.end(), phases.after.begin(), phases.after.end());
    return add(Conv{phases.window, groups}, {x, splitAxis(mergeAxes(w, 0, 3), 2, phases.kernel)});
}

/// The result's channels count through the groups, all the phases, and a group's outputs.
Var convolveAllPhases(Var x, Var weights, const Window& window, int64_t groups) {
    constexpr int64_t kMostPlaces = 1 << 18;
    constexpr size_t kMostClasses = 1 << 10;
    const Sizes kernel = kernelOf(weights.shape());
    int64_t phases = 1;
    for (const int64_t stride : window.strides) phases = std::min(phases * stride, kMostPlaces + 1);
    if (groups < 1 || std::max(countOf(kernel), phases) > kMostPlaces || groups > 16 * kMostPlaces / phases)
        unsupported("its kernel, strides or groups span more than {} cells", kMostPlaces);
    std::vector<Phases> classes{{{.channelsLast = window.channelsLast}}};
    for (size_t i = 0; i < kernel.size(); ++i) {
        classes = refined(classes, kernel[i], window.strides[i], window.dilations[i]);
        if (classes.size() > kMostClasses) unsupported("its phases need more than {} convolutions", kMostClasses);
    }

    Vars parts;
    Sizes order(groups * phases, -1);  // Which block of the parts' channels each group and phase is. The last is zeros.
    int64_t blocks = 0;
    for (const Phases& own : classes) {
        parts.push_back(convolve(x, weights, own, groups));
        for (int64_t group = 0; group < groups; ++group) {
            for (const int64_t phase : own.numbers) order[group * phases + phase] = blocks++;
        }
    }
    const int64_t axis = window.channelsLast ? x.rank() - 1 : 1;
    const Var all = parts.size() == 1 ? parts[0] : concat(parts, axis);
    if (order == axesOf(order.size())) return all;
    const Var listed = fitAxis(splitAxis(all, axis, {blocks, -1}), axis, x.integers({blocks + 1}));
    return mergeAxes(gather(listed, axis, {x.integers(order)}), axis, axis + 2);
}

}  // namespace

Var convTranspose(Var x, Var weights, const Window& window, int64_t groups, const Vars& starts, const Vars& sizes) {
    const Sizes kernel = kernelOf(weights.shape());
    slide(window, kernel, Shape(kernel.size() + 2, unknownSize()));  // It checks the numbers.
    Var y = convolveAllPhases(x, weights, window, groups);

    // [batch, outputs, phases..., spatial...], or [batch, spatial..., phases..., outputs].
    const bool isLast = window.channelsLast;
    const int64_t count = std::ssize(kernel);
    const int64_t phases = countOf(window.strides);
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
