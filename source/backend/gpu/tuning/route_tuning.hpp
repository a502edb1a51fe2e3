// Autotuning of routes: it decides between ways to run a group of regions, such as flash attention or two GEMMs, or
// Winograd or a direct convolution. It runs before the segment's own kernels are generated and tuned.

#pragma once

#include "backend/gpu/compiled_segment.hpp"
#include "backend/gpu/routes/routes.hpp"

namespace minnow::impl::gpu {

/// Sets each choice to its cached winner, or else to the route with the lowest estimated cost. Routes whose estimates
/// are close are tuned and timed, if the budget allows.
Usage chooseRoutes(Setup& setup, const Schedule& schedule, const Hints& hints, std::span<RouteChoice> choices);

}  // namespace minnow::impl::gpu
