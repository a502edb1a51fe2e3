#include "core/composite/recurrent.hpp"

#include "core/composite/decompose.hpp"
#include "core/composite/decompositions.hpp"

namespace minnow::impl::composite {
namespace {

/// Returns the states after one step, of which the first is also the output. `weights` is [hidden, gates * hidden].
Vars advance(Recurrent::Cell cell, Var x, const Vars& states, Var weights, Var bias) {
    using enum Recurrent::Cell;
    const Var h = states[0];
    const Var recurred = matmul(h, weights) + bias;
    if (cell == Tanh || cell == Relu) return {call(cell == Tanh ? Function::Tanh : Function::Relu, {x + recurred})};
    const Vars gates = chunks(x + recurred, -1, cell == Lstm ? 4 : 3);
    if (cell == Lstm) {
        const Var c = sigmoid(gates[2]) * states[1] + sigmoid(gates[0]) * tanh(gates[3]);
        return {sigmoid(gates[1]) * tanh(c), c};
    }
    const auto last = [](Var all) { return chunks(all, -1, 3)[2]; };
    const Var update = sigmoid(gates[0]);
    const Var reset = sigmoid(gates[1]);
    const Var memory = cell == GruResetLast ? reset * last(recurred) : matmul(reset * h, last(weights)) + last(bias);
    return {(1 - update) * tanh(last(x) + memory) + update * h};
}

Var runDirection(const Recurrent& op, const Vars& inputs, int64_t direction) {
    const Var x = pick(inputs[0], 2, direction);
    const Var weights = transpose(pick(inputs[1], 0, direction), {1, 0});
    const Var bias = pick(inputs[2], 0, direction);
    Vars states;
    for (int64_t i = 0; i < op.states(); ++i) states.push_back(pick(pick(inputs[3], 2, direction), 0, i));
    Vars results = loopOverSteps(
        x, states,
        [&](Subgraph& step, Var input, const Vars& old) {
            return advance(op.cell, input, old, step(weights), step(bias));
        },
        op.runsBackward(direction), inputs.size() > 4 ? std::optional(inputs[4]) : std::nullopt);
    // The Reshapes restore the sizes that a Loop's results know only as new symbols, and lose if it has no iteration.
    const Var outputs = reshape(results.back(), {x.size(0), states[0].sizes()});
    results.pop_back();
    return concat({outputs, reshape(stack(results, 0), {x.integers({op.states()}), states[0].sizes()})});
}

}  // namespace

Vars loopOverSteps(Var x, const Vars& states, const RecurrentStep& advance, bool backward,
                   const std::optional<Var>& lengths) {
    const auto inOrder = [&](Var steps) { return backward ? flip(steps, 0) : steps; };
    Vars scanned{inOrder(x)};
    if (lengths) scanned.push_back(inOrder(positions(x, 0) < alongAxis(*lengths, 1, 3)));
    Vars results = repeat(x.size(0), states, scanned, [&](Subgraph& step) {
        const Vars old = step.loopInputs(states.size());
        Vars next = advance(step, step.input(1 + old.size()), old);
        next.push_back(next[0]);
        for (size_t i = 0; lengths && i < next.size(); ++i)
            next[i] = select(step.input(2 + old.size()), next[i], i < old.size() ? old[i] : next[i].scalar(0));
        return next;
    });
    results.back() = inOrder(results.back());
    return results;
}

Vars recurrentLayer(const Recurrent& op, Var x, Var weights, Var bias, const Vars& states,
                    const std::optional<Var>& lengths) {
    Vars inputs{reshape(x, {x.sizes(0, 2), weights.sizes(0, 2)}), weights, bias, stack(states, 0)};
    if (lengths) inputs.push_back(*lengths);
    const Vars parts = split(addFast(op, inputs), 0, concat({x.size(0), x.integers(Sizes(states.size(), 1))}));
    Vars results{parts[0]};
    for (size_t i = 1; i < parts.size(); ++i) results.push_back(squeeze(parts[i], {0}));
    return results;
}

Var decomposition(const Recurrent& op, const Vars& inputs) {
    Vars directions;
    for (int64_t i = 0; i < op.directions(); ++i) directions.push_back(runDirection(op, inputs, i));
    return stack(directions, 2);
}

}  // namespace minnow::impl::composite
