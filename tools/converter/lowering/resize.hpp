#pragma once

#include "converter/lowering/resample.hpp"

namespace minnow::impl::converter {

/// Where an output lies among the inputs. All but the last two leave an axis of the same size as it is.
enum class Mapping : uint8_t { HalfPixel, Symmetric, PyTorch, Corners, Asymmetric, Crop, TensorFlowNearest };

/// One axis of a resize. It grows to `size`, by top / bottom: a fraction in float64, so that a ratio stays exact.
struct Stretch {
    int64_t axis;
    Var size;
    Var top;
    Var bottom;

    static Stretch to(Var size, Var x, int64_t axis);
    /// The size rounds down.
    static Stretch by(Var scale, Var x, int64_t axis);
};

struct Resizing {
    Mapping mapping;
    Filter filter;
    bool antialiases = false;
    /// Gives other places than `sources` for the outputs of the stretch at `index`.
    std::function<Var(int64_t index, Var sources)> adjust{};
};

/// TensorFlow's pair of flags, which is MNN's too.
Resizing resizingByFlags(Filter::Kind kind, bool alignsCorners, bool hasHalfPixels);

/// Only the nearest filter takes integers.
Var resize(Var x, const std::vector<Stretch>& stretches, const Resizing& how);

}  // namespace minnow::impl::converter
