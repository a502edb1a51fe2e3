#pragma once

#include "backend/gpu/codegen/kernel_spec.hpp"
#include "backend/gpu/routes/dataflow.hpp"

namespace minnow::impl::gpu {

/// One way to do the work of some regions, in any number of launches. Each is right at any size.
struct Route {
    std::string name;
    std::function<void(Stages& stages)> add;
};

/// Regions of which only the last is read by any other, and the routes for them.
struct RouteChoice {
    Members members;
    /// The first is the plain one, which runs each region by its creator.
    std::vector<Route> routes;
    size_t chosen = 0;

    const Region& last() const { return **members.rbegin(); }
    /// What the members read that none of them writes.
    std::vector<const TensorView*> inputs() const;
    /// The last one's come first.
    std::vector<NodeId> nodes() const;
    /// The last member, as one stage that reads what they all do.
    Region asOneStage() const;
};

/// Offers routes besides the plain one, for some free regions that end in `last`. With no routes, it offers nothing.
using Matcher = RouteChoice(const Dataflow& flow, const Region& last, const Hints& hints);

Matcher matchAttention;
Matcher matchSqueezeExcite;
Matcher matchRowReductions;
Matcher matchGemm;

/// Each region is in one of them. They are in an order in which they can run.
std::vector<RouteChoice> findChoices(const Schedule& schedule, const Hints& hints);

/// Puts the choices with one of these nodes, or all if there is none, back on their plain routes. Returns whether any
/// was on another.
bool retreat(std::span<RouteChoice> choices, const std::vector<NodeId>& nodes);

}  // namespace minnow::impl::gpu
