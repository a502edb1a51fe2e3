#include "converter/lowering/conv_transpose.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/ops/window.hpp"

// With a stride s, the outputs p, p + s, p + 2s, ... (phase p) are a plain convolution of x with every s-th weight.
// Phases whose taps cover the same inputs become further output channels of one Conv, and a transpose interleaves them
// all. No kernel is padded with zeros, which would turn an infinity into NaN outside the windows that hold it.

namespace minnow::impl::converter {
namespace {

/// This is a class of phases that one Conv computes, over the spatial axes that have been handled so far.
struct Phases {
    Window window{};
    Sizes kernel{};
    Sizes after{};     ///< This is the padding after each axis. The padding before it is in `window`.
    Sizes numbers{0};  ///< Each phase has its row-major index over the strides here.
    /// For each phase, these are the positions in the whole kernel that it reads.
    std::vector<Sizes> taps{{0}};
};

/// Subdivides each class of phases along one more spatial axis. A phase that no weight reaches belongs to no class.
std::vector<Phases> refined(const std::vector<Phases>& classes, int64_t kernel, int64_t stride, int64_t dilation) {
    std::map<int64_t, Sizes> tapsOfPhase;
    for (int64_t tap = kernel; tap-- > 0;) tapsOfPhase[tap * dilation % stride].push_back(tap);
    // The phases are grouped by how far back in x their first and last taps lie.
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

/// Computes one class of phases. The result's channels are ordered [group, phase of the class, output of the group].
Var convolve(Var x, Var weights, Phases phases, int64_t groups) {
    Vars rows;
    for (const Sizes& places : phases.taps) rows.push_back(x.integers(places));
    Var w = splitAxis(mergeAxes(weights, 2, weights.rank()), 0, {groups, -1});
    // The axes are [group, phase, output, input, tap].
    w = transpose(gather(w, 3, {stack(rows, 0)}), {0, 3, 2, 1, 4});
    phases.window.pads.insert(phases.window.pads.end(), phases.after.begin(), phases.after.end());
    return add(Conv{phases.window, groups}, {x, splitAxis(mergeAxes(w, 0, 3), 2, phases.kernel)});
}

/// Computes all phases of one group as a GEMM and col2im: a 1x1 Conv multiplies x by every tap, and each phase sums the
/// shifted products of its taps. Every phase must have one. The result's channels are ordered [phase, output].
Var sumShiftedTaps(Var x, Var weights, const Window& window) {
    const Sizes kernel = kernelOf(weights.shape());
    const int64_t outputs = weights.shape()[1].number();
    const Sizes ones(kernel.size(), 1);
    Window padded{ones, ones, {}, Window::Padding::Explicit, false, window.channelsLast};
    for (size_t i = 0; i < 2 * kernel.size(); ++i) {
        const size_t axis = i % kernel.size();
        padded.pads.push_back((kernel[axis] - 1) * window.dilations[axis] / window.strides[axis]);
    }
    const Var matrix = mergeAxes(transpose(mergeAxes(weights, 2, weights.rank()), {2, 1, 0}), 0, 2);
    Sizes sizes{countOf(kernel) * outputs, weights.shape()[0].number()};
    sizes.resize(weights.rank(), 1);
    const Var products = add(Conv{padded}, {x, reshape(matrix, {x.integers(sizes)})});

    const Axes order = channelsLastOrder(window);
    const Slice slice{{order.begin() + 1, order.end()}, Sizes(kernel.size() + 1, 1)};
    std::map<int64_t, Var> sums;
    for (int64_t tap = 0; tap < countOf(kernel); ++tap) {
        Sizes starts;
        Sizes ends;
        int64_t phase = 0;
        for (int64_t i = 0, inner = countOf(kernel); i < std::ssize(kernel); ++i) {
            inner /= kernel[i];
            const int64_t reach = tap / inner % kernel[i] * window.dilations[i];
            const int64_t shift = reach / window.strides[i];
            phase = phase * window.strides[i] + reach % window.strides[i];
            starts.push_back(padded.pads[i] - shift);
            ends.push_back(shift > 0 ? -shift : kEnd);
        }
        starts.push_back(tap * outputs);
        ends.push_back((tap + 1) * outputs);
        const Var part = add(slice, {products, x.integers(starts), x.integers(ends)});
        if (const auto [sum, isFirst] = sums.try_emplace(phase, part); !isFirst) sum->second = sum->second + part;
    }
    Vars phases;
    for (const auto& [phase, sum] : sums) phases.push_back(sum);
    return concat(phases, channelAxis(window));
}

/// Computes all phases. The result's channels are ordered [group, phase, output of the group].
Var convolveAllPhases(Var x, Var weights, const Window& window, int64_t groups) {
    constexpr int64_t kMaxTaps = 1 << 18;
    constexpr size_t kMaxClasses = 1 << 10;
    const Sizes kernel = kernelOf(weights.shape());
    int64_t phases = 1;
    for (const int64_t stride : window.strides) phases = std::min(phases * stride, kMaxTaps + 1);
    if (groups < 1 || std::max(countOf(kernel), phases) > kMaxTaps || groups > 16 * kMaxTaps / phases)
        unsupported("its kernel, strides or groups span more than {} elements", kMaxTaps);
    std::vector<Phases> classes{{{.channelsLast = window.channelsLast}}};
    for (size_t i = 0; i < kernel.size(); ++i) {
        classes = refined(classes, kernel[i], window.strides[i], window.dilations[i]);
        if (classes.size() > kMaxClasses) unsupported("its phases need more than {} convolutions", kMaxClasses);
    }

    // Each class reads all of x, which costs more than the products of all taps if the outputs are few.
    constexpr int64_t kMaxSummedTaps = 64;
    int64_t reached = 0;
    for (const Phases& own : classes) reached += std::ssize(own.numbers);
    if (groups == 1 && reached == phases && countOf(kernel) <= kMaxSummedTaps &&
        countOf(kernel) * weights.shape()[1].number() < (std::ssize(classes) - 1) * weights.shape()[0].number() / 2)
        return sumShiftedTaps(x, weights, window);

    Vars parts;
    // This maps each group and phase to its block of channels in `parts`. -1 selects a last block of zeros.
    Sizes order(groups * phases, -1);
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
    slide(window, kernel, Shape(kernel.size() + 2, unknownSize()));  // This call only validates the window.
    Var y = convolveAllPhases(x, weights, window, groups);

    // The axes become [batch, outputs, phases..., spatial...], or [batch, spatial..., phases..., outputs].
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
        const auto [spatial, phase] = isLast ? std::pair(1 + i, 1 + count + i) : std::pair(2 + count + i, 2 + i);
        order.insert(order.end(), {spatial, phase});
        shape.push_back(y.size(spatial) * y.size(phase));
        before.push_back(-starts[i]);
        after.push_back(starts[i] + sizes[i] - shape.back());
    }
    if (isLast) addOutputs(y.rank() - 1);
    return pad(reshape(transpose(y, order), shape), concat({concat(before), concat(after)}), x.scalar(0));
}

}  // namespace minnow::impl::converter
