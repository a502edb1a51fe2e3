#pragma once

#include "core/ops/ops.hpp"
#include "core/tensor/quantized_weights.hpp"

namespace minnow::impl {

/// Whether kernels read this input of the op as it is packed. If not, the graph has it expanded.
bool takesQuantized(const Op& op, size_t input, const QuantizedWeights& quantized);

/// The packed weights of a Conv or MatMul, as the matrix of its product. A Conv's rows count through its taps, and
/// within each through its channels. Each column has a scale for each block of rows.
class QuantizedMatrix {
public:
    QuantizedMatrix(const Op& op, const QuantizedWeights& quantized);

    const QuantizedWeights& quantized() const { return quantized_; }
    int bits() const { return bitsOf(quantized_.quants->type()); }
    int64_t depth() const { return std::ssize(rows_); }
    int64_t columns() const { return std::ssize(columnScales_); }
    /// A multiple of 8, or the depth.
    int64_t block() const { return block_; }
    int64_t blocks() const { return std::ssize(rowScales_); }

    /// Calls put(row, column - first, code) for these columns. See QuantizedWeights::withQuants().
    template <class Put>
    void forEachQuant(int64_t first, int64_t count, Put put) const {
        quantized_.withQuants([&](auto code) {
            for (int64_t k = 0, end = depth(), stride = columnStride_; k < end; ++k) {
                for (int64_t c = 0, at = rows_[k] + first * stride; c < count; ++c, at += stride) put(k, c, code(at));
            }
        });
    }
    /// Exact as a float16 if hasHalfScales().
    float scale(int64_t block, int64_t column) const;
    bool hasHalfScales() const { return quantized_.scales && quantized_.scales->type() == DataType::Float16; }
    /// The code that stands for 0.
    int zero(int64_t block, int64_t column) const;
    /// The one that all have, if they do.
    std::optional<int> commonZero() const;

private:
    const QuantizedWeights& quantized_;
    Sizes rows_;  ///< Where each starts in the codes.
    int64_t columnStride_;
    int64_t block_;
    Sizes rowScales_;  ///< The index of a scale is the sum of its block's entry here and its column's.
    Sizes columnScales_;
};

}  // namespace minnow::impl
