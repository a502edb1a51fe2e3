// Chooses values for a model's dynamic sizes when a session is created. Placement, kernel selection and autotuning work
// at these sizes, which are called hints.

#pragma once

#include "core/graph/input_shapes.hpp"

namespace minnow::impl {

/// Returns the sizes that a session starts at and tunes for: those in `shapes`, 1 for any other batch size, and a guess
/// for the rest.
Bindings hintsFor(const Graph& graph, const InputShapes& shapes);

}  // namespace minnow::impl
