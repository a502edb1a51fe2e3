#pragma once

#include "backend/gpu/device.hpp"

namespace minnow::impl::gpu {

/// A phone cuts work off after a second or two, and its screen waits for each submission. This is some 20 ms there.
constexpr double kSubmissionCycles = 16e6;

/// Some groups of one launch.
struct Dispatch {
    size_t launch;
    int64_t firstGroup;
    int64_t groups;
    bool startsSubmission;

    bool operator==(const Dispatch&) const = default;
};

/// Cuts the launches so that no piece has more than `mostGroups`, and no submission takes long.
std::vector<Dispatch> cutIntoDispatches(std::span<const Launch> launches, int64_t mostGroups);

}  // namespace minnow::impl::gpu
