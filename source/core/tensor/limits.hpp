#pragma once

#include <string_view>

#include "core/tensor/data_type.hpp"
#include "core/tensor/dim.hpp"

namespace minnow::impl {

/// What a model may ask of the process. `minnow_limits` says what each counts.
struct ModelLimits {
    using Limit = int64_t ModelLimits::*;

    int64_t rank = kMaxRank;
    int64_t elements = int64_t{1} << 32;
    int64_t nodes = 1'000'000;
    int64_t nesting = 64;
    int64_t trips = 1'000'000;
    int64_t memory = int64_t{3} << 30;

    /// By a member's name. 0 leaves it as it is.
    void set(std::string_view name, int64_t value);

    void expect(Limit limit, int64_t amount) const {
        if (amount > this->*limit) refuse(limit, amount);
    }
    /// For any tensor, even one that exists only inside a fused kernel.
    void expectShape(std::span<const int64_t> sizes) const;
    /// For a tensor that has to be given memory.
    void expectTensor(DataType type, std::span<const int64_t> sizes) const;
    /// For all the weights that are made of some files, which may name the same bytes many times, or leave zeros out.
    void expectWeights(int64_t bytes, int64_t fileBytes) const;

private:
    [[noreturn]] void refuse(Limit limit, int64_t amount) const;
};

}  // namespace minnow::impl
