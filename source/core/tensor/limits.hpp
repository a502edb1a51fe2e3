// Resource limits, which keep a damaged or hostile model from exhausting the process. The converter, the loader and
// each session check them before they allocate or loop.

#pragma once

#include "core/tensor/data_type.hpp"
#include "core/tensor/dim.hpp"

namespace minnow::impl {

/// Bounds what a model may ask of the process. `minnow_limits` says what each member counts.
struct ModelLimits {
    using Limit = int64_t ModelLimits::*;

    int64_t rank = kMaxRank;
    int64_t elements = int64_t{1} << 32;
    int64_t nodes = 1'000'000;
    int64_t nesting = 64;
    int64_t trips = 1'000'000;
    int64_t memory = int64_t{3} << 30;

    /// Sets the member of this name. A value of 0 leaves it as it is.
    void set(std::string_view name, int64_t value);

    void expect(Limit limit, int64_t amount) const {
        if (amount > this->*limit) refuse(limit, amount);
    }
    /// Checks the rank and the element count. They bound any tensor, even one that exists only inside a fused kernel.
    void expectShape(std::span<const int64_t> sizes) const;
    /// Checks the shape and the bytes of a tensor that has to be given memory.
    void expectTensor(DataType type, std::span<const int64_t> sizes) const;
    /// Checks the total `bytes` of the weights that are made from files of `fileBytes`. The weights can be far larger,
    /// since a file may name the same bytes many times, or leave zeros out.
    void expectWeights(int64_t bytes, int64_t fileBytes) const;

private:
    [[noreturn]] void refuse(Limit limit, int64_t amount) const;
};

}  // namespace minnow::impl
