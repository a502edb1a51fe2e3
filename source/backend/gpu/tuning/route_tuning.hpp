#pragma once

#include "backend/gpu/compiled_segment.hpp"
#include "backend/gpu/routes/routes.hpp"

namespace minnow::impl::gpu {

/// Sets each choice to what won before, else to its least costly route. Routes whose costs are close are tuned and
/// timed, if the budget allows.
Usage chooseRoutes(Setup& setup, const Schedule& schedule, const Hints& hints, std::span<RouteChoice> choices);

}  // namespace minnow::impl::gpu
