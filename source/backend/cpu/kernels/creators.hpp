#pragma once

#include "backend/cpu/kernel.hpp"

namespace minnow::impl::cpu {

extern const Creator<Create> kElementwise;
extern const Creator<Create> kReshape;
extern const Creator<Create> kConcat;
extern const Creator<Create> kReduce;
extern const Creator<Create> kMatMul;
extern const Creator<Create> kConv;
extern const Creator<Create> kPool;

inline constexpr const Creator<Create>* kCreators[] = {&kElementwise, &kReshape, &kConcat, &kReduce,
                                                       &kMatMul,      &kConv,    &kPool};

/// For a Conv in which each channel is a group of its own.
std::unique_ptr<Kernel> createDepthwise(const Site& site);

}  // namespace minnow::impl::cpu
