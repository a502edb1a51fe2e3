#pragma once

#include "backend/gpu/generator.hpp"
#include "core/session/creator.hpp"

namespace minnow::impl::gpu {

/// One way to launch a kernel. Each is right at any size; they differ only in speed.
struct Variant {
    std::string definitions;  ///< Its tile, as macros.
    Workgroup workgroup;
    Dim groups;
    int sharedVectors = 0;  ///< For each invocation.
    double cost = 0;        ///< A guess at its time, by which the tuner picks those worth timing.
};

struct Design {
    std::string family;  ///< For the kernel's name.
    std::string_view body;
    std::vector<Variant> variants;  ///< Those that the device's limits rule out are dropped later.
};

/// What a guess at a cost goes by.
struct Hints {
    const Bindings& sizes;
    int64_t computeUnits;
};

/// Defines what the family's kernel text needs, and lists its variants.
using Create = Design(Generator& generator, const Hints& hints);

extern const Creator<Create> kElementwise;
extern const Creator<Create> kReshape;
extern const Creator<Create> kConcat;
extern const Creator<Create> kReduce;
extern const Creator<Create> kMatMul;
extern const Creator<Create> kConv;
extern const Creator<Create> kPool;

}  // namespace minnow::impl::gpu
