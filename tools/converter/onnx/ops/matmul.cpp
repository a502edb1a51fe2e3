// Lowers the linear algebra ops: MatMul, Gemm, Einsum and Det. Gemm's scales and bias become elementwise ops, which the
// backends fuse into the GEMM.

#include <cmath>

#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {

const Lowerings kMatMulOps = {
    {"Det", [](SourceNode& n) -> Items { return determinant(n[0]); }},
    {"Einsum", [](SourceNode& n) -> Items { return einsum(n.text("equation"), n.inputs()); }},
    {"Gemm", [](SourceNode& n) -> Items { return gemm(n); }},
    {"MatMul", [](SourceNode& n) -> Items { return matmul(n[0], n[1]); }},
};

Var gemm(SourceNode& n) {
    const Var a = n.flag("transA") && n[0].rank() > 1 ? moveAxis(n[0], -1, -2) : n[0];
    const Var b = n.flag("transB") ? transpose(n[1], {1, 0}) : n[1];
    const double alpha = n.real("alpha", 1);
    const double beta = n.real("beta", 1);
    if (!isFloat(a.type()) && (alpha != std::trunc(alpha) || beta != std::trunc(beta)))
        unsupported("for integers, alpha and beta must be whole");
    const Var y = times(matmul(a, b), alpha);
    return beta != 0 && n.optional(2) ? y + times(n[2], beta) : y;
}

}  // namespace minnow::impl::onnx
