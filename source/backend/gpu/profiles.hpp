#pragma once

#include "backend/gpu/device.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::gpu {

/// A class of devices, for which programs can be compiled ahead. A session that takes its device for one generates the
/// same texts as any other: it keeps to these limits, goes by the guessed routes, and times only a few variants.
///
/// A model's Programs have the SPIR-V of each text under Cache::keyOf() it, and an empty entry under each markerOf().
struct Profile {
    static constexpr size_t kCandidates = 4;

    std::string_view name;
    Limits limits;
    int64_t computeUnits;

    std::string markerOf(bool isLowPrecision) const;
};

/// Each asks more than the one before.
std::span<const Profile> profiles();

/// The last that the programs are for and that a device with these limits meets. It is an error if there is none.
const Profile& bestProfile(const Programs& programs, const Limits& limits, bool isLowPrecision);

}  // namespace minnow::impl::gpu
