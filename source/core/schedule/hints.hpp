#pragma once

#include "core/graph/input_shapes.hpp"

namespace minnow::impl {

/// The sizes that a session starts at and tunes for: those in `shapes`, 1 for any other batch, and a guess for the
/// rest.
Bindings hintsFor(const Graph& graph, const InputShapes& shapes);

}  // namespace minnow::impl
