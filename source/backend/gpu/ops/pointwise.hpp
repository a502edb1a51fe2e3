#pragma once

#include "backend/gpu/tuning/cost.hpp"

namespace minnow::impl::gpu {

/// A kernel in which each invocation computes one vector of the output, at (c0, c1).
class Pointwise {
public:
    /// Along the axes in `jumps`, neighbouring outputs need not read neighbouring inputs. If a vector runs along one,
    /// its lanes are computed one by one. `steps` is an axis that jumps only between whole vectors of its own.
    explicit Pointwise(Generator& generator, const Axes& jumps = {}, std::optional<int64_t> steps = {});

    /// `name(indices..., HERE)`. see(layout) gives a tensor in the output's shape, and then a layout for each index.
    void load(
        std::string_view name, const Input& input, const Mapping& see = [](const Layout& x) { return Coordinates{x}; });
    /// The sum of the output's indices times these strides, as an expression.
    std::string position(const std::vector<Dim>& strides);
    std::string position(int64_t axis);

    /// `body` returns the value. It waits for memory `trips` times.
    KernelSpec finish(std::string family, std::string_view body, const Hints& hints, double trips = 1);

private:
    Coordinates split(const Layout& layout) const { return {layout.selected(rows_), layout.selected(columns_)}; }

    Generator& generator_;
    const Region& region_;
    Axes rows_;
    Axes columns_;
    bool isByLane_;
};

KernelSpec specifyCopy(Generator& generator, const Hints& hints);

}  // namespace minnow::impl::gpu
