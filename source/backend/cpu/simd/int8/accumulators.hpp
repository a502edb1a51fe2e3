// What the int8 GEMM and depthwise microkernels share: the dot product of uint8 by int8, four to a lane (VNNI, Arm's
// sdot and usdot, or 16-bit multiplies), and the requantization of the int32 accumulators.

#pragma once

#include "backend/cpu/simd/int8_vec.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

/// The dot product of one instruction set. Calling add(sum, activations(a, part), weights(w, part)) for each of the
/// kParts parts adds, in each lane, the four products of a - kOffset and w.
struct Dot {
#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_DOTPROD)
    static constexpr int kParts = 1;
    MINNOW_INLINE static Ints weights(Ints w, int /*part*/) { return w; }
#if defined(__AVX512VNNI__)
    static constexpr int kOffset = 0;
    MINNOW_INLINE static Ints activations(Ints a, int /*part*/) { return a; }
    /// This uses assembly because, with the intrinsic, GCC copies each accumulator at each step.
    MINNOW_INLINE static Ints add(Ints sum, Ints a, Ints w) {
        asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "vm"(w));
        return sum;
    }
#elif defined(__ARM_FEATURE_MATMUL_INT8)
    static constexpr int kOffset = 0;
    MINNOW_INLINE static Ints activations(Ints a, int /*part*/) { return a; }
    MINNOW_INLINE static Ints add(Ints sum, Ints a, Ints w) {
        return vusdotq_s32(sum, as<uint8x16_t>(a), as<int8x16_t>(w));
    }
#else
    static constexpr int kOffset = 128;
    MINNOW_INLINE static Ints activations(Ints a, int /*part*/) { return as<Ints>(as<Bytes>(a) ^ 128); }
    MINNOW_INLINE static Ints add(Ints sum, Ints a, Ints w) {
        return vdotq_s32(sum, as<int8x16_t>(w), as<int8x16_t>(a));
    }
#endif
#else
    // Part 0 takes the even bytes and part 1 the odd ones, widened to 16 bits, since x86's vpmaddubsw would saturate.
    static constexpr int kParts = 2;
    static constexpr int kOffset = 0;
    using Pairs = Vec<uint16_t, 2 * kLanes>;
    MINNOW_INLINE static Ints weights(Ints w, int part) {
        return as<Ints>(as<Shorts>(as<Pairs>(w) << (8 - 8 * part)) >> 8);
    }
    MINNOW_INLINE static Ints activations(Ints a, int part) {
        return as<Ints>(part == 0 ? as<Pairs>(a) & 255 : as<Pairs>(a) >> 8);
    }
    MINNOW_INLINE static Ints add(Ints sum, Ints a, Ints w) {
#if defined(MINNOW_X86)
        sum += as<Ints>(MINNOW_X86(madd_epi16)(as<Longs>(a), as<Longs>(w)));
        asm("" : "+v"(sum));  // Otherwise GCC adds the parts to each other first, and spills them.
        return sum;
#else
        return vpadalq_s16(sum, as<Shorts>(a) * as<Shorts>(w));
#endif
    }
#endif
};

/// Applies a Requantization to the accumulators of one panel. For an int8 output, the division by its scale is folded
/// into the other scales and the bias.
class Rescale {
public:
    /// The panel's first column is column `column` of the results.
    MINNOW_INLINE Rescale(const Requantization& results, const std::byte* panel, int64_t width, int64_t column,
                          int64_t columns)
        : results_(results), column_(column), columns_(columns), zeros_(panel + 8 * width) {
        const PostOps& postOps = results.postOps;
        const float outputScale = postOps.quant.scale != 0 ? postOps.quant.scale : 1;
        const float inverse = 1 / outputScale;
        residualScale_ = postOps.residualInt8 ? postOps.residualQuant.scale / outputScale : inverse;
        for (int64_t v = 0; v * kLanes < columns; ++v) {
            starts_[v] =
                loadAs<Ints>(panel + 4 * v * kLanes) * (Dot::kOffset - static_cast<int32_t>(results.input.zeroPoint));
            scales_[v] = loadAs<Floats>(panel + 4 * (width + v * kLanes)) * (results.input.scale / outputScale);
            biases_[v] = postOps.bias ? Lanes(columns - v * kLanes).load(postOps.bias + column + v * kLanes) * inverse
                                      : Floats{};
        }
        if (postOps.quant.scale != 0) round_ = Rounding(postOps.quant, postOps.low, postOps.high);
    }

    /// Returns the accumulators' initial value, which corrects for the activations' zero point.
    MINNOW_INLINE Ints start(int vector) const { return starts_[vector]; }

    /// Prefetches a tile's output and residual. Their rows are too short and too far apart for the hardware prefetcher.
    MINNOW_INLINE void prefetch(int64_t first, int rows) const {
        const Requantization& results = results_;
        const int64_t size = results.postOps.quant.scale != 0 ? 1 : 4;
        for (int64_t r = first; r < first + rows; ++r) {
            for (int64_t at = 0; at < columns_ * size; at += 64) {
                __builtin_prefetch(results.y + r * results.yStride * size + at);
                if (results.postOps.residual)
                    __builtin_prefetch(results.postOps.residual + r * results.postOps.residualStride + at / 4);
            }
            if (results.postOps.residualInt8)
                __builtin_prefetch(results.postOps.residualInt8 + r * results.postOps.residualStride);
        }
    }

    /// Requantizes and stores `rows` rows from `first` on. IsWhole says that all Vectors are full. Otherwise some may
    /// be partial or empty.
    template <bool IsWhole, int Rows, int Vectors>
    MINNOW_INLINE void finish(int64_t first, int64_t rows, Ints (&acc)[Rows][Vectors]) const {
        const PostOps& postOps = results_.postOps;
        const int64_t columns = IsWhole ? Vectors * kLanes : columns_;
        const int64_t stride = results_.yStride;
        const int64_t start = first * stride + column_;
        if (postOps.quant.scale == 0 || postOps.residual || results_.rowSums || results_.rowScales) [[unlikely]] {
            Ints stored[Rows][4];
            MINNOW_UNROLL
            for (int i = 0; i < Rows * Vectors; ++i) stored[i / Vectors][i % Vectors] = acc[i / Vectors][i % Vectors];
            return finishAny(first, rows, stored);
        }
        const uint8_t* residual =
            postOps.residualInt8 ? postOps.residualInt8 + first * postOps.residualStride + column_ : nullptr;
        auto* y = reinterpret_cast<uint8_t*>(results_.y) + start;
        const Rounding round = round_;
        MINNOW_UNROLL
        for (int r = 0; r < Rows; ++r, y += stride) {
            if (r >= rows) break;
            Floats x[Vectors];
            MINNOW_UNROLL
            for (int v = 0; v < Vectors; ++v) x[v] = toFloats(acc[r][v]) * scales_[v] + biases_[v];
            if (residual) {
                MINNOW_UNROLL
                for (int v = 0; v < Vectors; ++v)
                    x[v] += (widened(residual + v * kLanes) - postOps.residualQuant.zeroPoint) * residualScale_;
                residual += postOps.residualStride;
            }
            storeBytes(y, round(x), columns);
        }
    }

private:
    /// Handles what finish() leaves out: a float output or residual, row sums and row scales.
    [[gnu::noinline]] void finishAny(int64_t first, int64_t rows, const Ints (*acc)[4]) const {
        const Requantization results = results_;  // The parameters are copied so that no store can alias them.
        const PostOps& postOps = results.postOps;
        for (int64_t r = first; r < first + rows; ++r, ++acc) {
            Floats x[4] = {};
            forEachVector(columns_, [&](int64_t c, auto lanes) MINNOW_LAMBDA {
                const int64_t v = c / kLanes;
                const int64_t residual = r * postOps.residualStride + column_ + c;
                Ints sum = (*acc)[v];
                if (results.rowSums) sum -= loadAs<Ints>(zeros_ + 4 * c) * static_cast<int32_t>(results.rowSums[r]);
                Floats y =
                    toFloats(sum) * (results.rowScales ? scales_[v] * results.rowScales[r] : scales_[v]) + biases_[v];
                if (postOps.residual) y += lanes.load(postOps.residual + residual) * residualScale_;
                if (postOps.residualInt8)
                    y += (widened(postOps.residualInt8 + residual) - postOps.residualQuant.zeroPoint) * residualScale_;
                if (postOps.quant.scale != 0) return static_cast<void>(x[v] = y);
                lanes.store(reinterpret_cast<float*>(results.y) + r * results.yStride + column_ + c,
                            clamp(y, splat(postOps.low), splat(postOps.high)));
            });
            if (postOps.quant.scale != 0)
                storeBytes(reinterpret_cast<uint8_t*>(results.y) + r * results.yStride + column_, round_(x), columns_);
        }
    }

    Ints starts_[4] = {};
    Floats scales_[4] = {};
    Floats biases_[4] = {};
    Rounding round_{};
    const Requantization& results_;
    int64_t column_;
    int64_t columns_;
    const std::byte* zeros_;
    float residualScale_;
};

void int8Depthwise(const Int8WindowRow& row);

}  // namespace minnow::impl::cpu::MINNOW_ISA
