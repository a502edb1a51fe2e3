// Recurrent layers for importers: the Recurrent op where its cells fit, and a Loop over the time steps for any other
// cell.

#pragma once

#include "core/composite/control_flow.hpp"

namespace minnow::impl::composite {

/// A step computes a cell's new states from the old ones and from the step's projected input. The first state is also
/// the output.
using RecurrentStep = std::function<Vars(Subgraph& step, Var x, const Vars& states)>;

/// Runs one direction over x [steps, batch, width] as a Loop, and returns the final states and then the outputs of all
/// steps. Past its length, a sequence keeps its states and outputs zeros.
Vars loopOverSteps(Var x, const Vars& states, const RecurrentStep& advance, bool backward = false,
                   const std::optional<Var>& lengths = {});

/// Adds a Recurrent op on x [steps, batch, directions * gates * hidden], with states [batch, directions, hidden].
/// Returns the outputs [steps, batch, directions, hidden], and then each final state.
Vars recurrentLayer(const Recurrent& op, Var x, Var weights, Var bias, const Vars& states,
                    const std::optional<Var>& lengths = {});

}  // namespace minnow::impl::composite
