// The contracts of the microkernels for a step of an RNN, GRU or LSTM. A GEMM computes the gates' sums, which are then
// still in the L1 cache when the gates are applied.

#pragma once

#include "backend/cpu/microkernels.hpp"

namespace minnow::impl::cpu {

/// What one call computes for each unit, where s0, s1 ... are the sums of its gates.
enum class Gating : uint8_t {
    Tanh,          ///< next = tanh(s0)
    Relu,          ///< next = relu(s0)
    Reset,         ///< memory = sigmoid(s1) * h
    Gru,           ///< next = (1 - sigmoid(s0)) * tanh(s2) + sigmoid(s0) * h
    GruResetLast,  ///< This is the same, with x + sigmoid(s1) * s2 for s2.
    Lstm,          ///< memory = sigmoid(s2) * memory + sigmoid(s0) * tanh(s3), and next = sigmoid(s1) * tanh(memory)
};

/// Some units of some sequences. The rows of h, next and memory lie `stride` apart. So do the gates in a row of sums.
struct GateBlock {
    const float* sums;
    int64_t sumStride;
    const float* x;
    int64_t xStride;
    const float* h;
    float* next;
    float* memory;
    int64_t stride;
    int64_t rows;
    int64_t units;
};

struct RecurrentKernels {
    /// Does what the GEMM microkernel does for one row and one run, with a bias and perhaps a residual. It prefetches
    /// no weights: the last step left them in the cache, and from there prefetches take half as long again.
    void (*gemv)(const GemmBlock&);
    void (*applyGates)(Gating, const GateBlock&);
};

}  // namespace minnow::impl::cpu
