#pragma once

#include "backend/cpu/kernel.hpp"

namespace minnow::impl::cpu {

extern const Creator<Create> kElementwise;
extern const Creator<Create> kReshape;
extern const Creator<Create> kConcat;
extern const Creator<Create> kReduce;
extern const Creator<Create> kArgReduce;
extern const Creator<Create> kBucketize;
extern const Creator<Create> kMatMul;
extern const Creator<Create> kConv;
extern const Creator<Create> kPool;

inline constexpr const Creator<Create>* kCreators[] = {&kElementwise, &kReshape, &kConcat, &kReduce, &kArgReduce,
                                                       &kBucketize,   &kMatMul,  &kConv,   &kPool};

/// What the families for Conv and Pool decline.
inline Refusal declineBeyondPictures(const Graph& graph, const Node& node) {
    return graph.resultOf(node).shape.size() > 4 ? Refusal("more than two spatial axes") : std::nullopt;
}

/// For a Conv in which each channel is a group of its own.
std::unique_ptr<Kernel> createDepthwise(const Site& site);

}  // namespace minnow::impl::cpu
