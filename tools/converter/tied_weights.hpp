// Keeps a converted file no larger than its source. A weight that the model reads in several forms, such as a table
// and its scaled transpose, would otherwise be stored once for each form that constant folding made of it.

#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl::converter {

/// Undoes the folds whose results take more room than the constants they came from. Loading folds them again.
Graph withTiedWeightsUnfolded(Graph graph);

}  // namespace minnow::impl::converter
