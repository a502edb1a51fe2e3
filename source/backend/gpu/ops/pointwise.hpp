// A builder for GPU kernels that compute each output element independently. pointwise.cpp uses it for Elementwise,
// Reshape, Concat, Pad, Range and Bucketize, and other files for the ops that read at computed addresses.

#pragma once

#include "backend/gpu/tuning/cost.hpp"

namespace minnow::impl::gpu {

/// Builds a kernel on pointwise.kernel from the code that computes one output vector, at row c0 and column c1.
class Pointwise {
public:
    /// `jumps` lists the axes along which adjacent outputs need not read adjacent inputs. If the output's vectors run
    /// along such an axis, their lanes are computed one at a time. `exempt` names an axis whose jumps fall only
    /// between whole vectors, and so does not force that.
    explicit Pointwise(Generator& generator, const Axes& jumps = {}, std::optional<int64_t> exempt = {});

    /// Defines the accessor `name(indices..., HERE)`, where HERE is the output position. see(layout) returns the
    /// input's layout in the output's shape, followed by a layout for each extra index.
    void load(
        std::string_view name, const Input& input, const Mapping& see = [](const Layout& x) { return Coordinates{x}; });
    /// Returns an expression for the dot product of the output's indices with `strides`.
    std::string position(const std::vector<Dim>& strides);
    /// Returns an expression for the output's index along `axis`.
    std::string position(int64_t axis);

    /// Completes the kernel. `body` returns the output's value, and takes `roundTrips` dependent accesses to memory. If
    /// it has loops, `iterations` bounds them.
    KernelSpec finish(std::string family, std::string_view body, const Hints& hints, double roundTrips = 1,
                      const Dim& iterations = 0);

private:
    Coordinates split(const Layout& layout) const { return {layout.selected(rows_), layout.selected(columns_)}; }

    Generator& generator_;
    const Region& region_;
    Axes rows_;
    Axes columns_;
    bool isByLane_;
};

/// Returns statements that turn the variable `name` from an index along a Pad's output axis into the index that it
/// reads. In the mode Fill, they return `load_fill(0)` outside the input.
std::string undoPad(Generator& generator, const Region& pad, int64_t axis, std::string_view name);

/// Returns the kernel that copies its input through the epilogue, which is how every Elementwise region runs.
KernelSpec specifyCopy(Generator& generator, const Hints& hints);

}  // namespace minnow::impl::gpu
