// Lowers RNN, GRU and LSTM to a Loop over the time steps for each direction. The input's projection is one MatMul
// before the loop.

#include "converter/onnx/ops/ops.hpp"
#include "core/composite/control_flow.hpp"

namespace minnow::impl::onnx {
namespace {

/// The cell of one direction of a recurrent op, inside the loop's body.
struct Cell {
    SourceNode& n;
    Subgraph& step;
    int64_t direction;
    const std::vector<std::string>& activations;  ///< Lists `perDirection` names for each direction.
    int64_t perDirection;

    /// Returns h times the recurrent weights of the gates [first, end) out of `count`, plus their bias.
    Var recur(Var h, int64_t first, int64_t end, int64_t count) const {
        const auto part = [&](Var all) {
            return mergeAxes(slice(splitAxis(all, 0, {count, -1}), 0, first, end), 0, 2);
        };
        const Var y = matmul(h, step(transpose(part(pick(n[2], 0, direction)), {1, 0})));
        return n.optional(3) ? y + step(part(chunks(pick(n[3], 0, direction), 0, 2)[1])) : y;
    }

    /// Applies this direction's activation `index`. The activations before it first consume their alphas and betas.
    Var apply(int64_t index, Var x, bool clips = true) const {
        std::vector<double> alphas = n.reals("activation_alpha");
        std::vector<double> betas = n.reals("activation_beta");
        index += direction * perDirection;
        for (int64_t i = 0; i < index; ++i) activate(activations[i], x.scalar(0), alphas, betas);
        if (clips && n.has("clip")) x = clip(x, -n.real("clip", 0), n.real("clip", 0));
        return activate(activations[index], x, alphas, betas);
    }
};

/// Computes the new states, of which the first is also the output. `x` is already multiplied by the input weights.
using Step = Vars (*)(const Cell& cell, Var x, const Vars& states);

Vars plainStep(const Cell& cell, Var x, const Vars& states) {
    return {cell.apply(0, x + cell.recur(states[0], 0, 1, 1))};
}

Vars gruStep(const Cell& cell, Var x, const Vars& states) {
    const Var h = states[0];
    const Vars inputs = chunks(x, -1, 3);
    const bool resetsLast = cell.n.flag("linear_before_reset");
    const Vars gates = chunks(cell.recur(h, 0, resetsLast ? 3 : 2, 3), -1, resetsLast ? 3 : 2);
    const Var update = cell.apply(0, inputs[0] + gates[0]);
    const Var reset = cell.apply(0, inputs[1] + gates[1]);
    const Var candidate = cell.apply(1, inputs[2] + (resetsLast ? reset * gates[2] : cell.recur(reset * h, 2, 3, 3)));
    return {(1 - update) * candidate + update * h};
}

Vars lstmStep(const Cell& cell, Var x, const Vars& states) {
    const Vars gates = chunks(x + cell.recur(states[0], 0, 4, 4), -1, 4);
    const auto gate = [&](int index, Var c) {
        if (!cell.n.optional(7)) return cell.apply(0, gates[index]);
        return cell.apply(0, gates[index] + c * cell.step(chunks(pick(cell.n[7], 0, cell.direction), 0, 3)[index]));
    };
    const Var input = gate(0, states[1]);
    const Var forget = cell.n.flag("input_forget") ? 1 - input : gate(2, states[1]);
    const Var c = forget * states[1] + input * cell.apply(1, gates[3]);
    return {gate(1, c) * cell.apply(2, c, false), c};
}

/// Runs one direction, and returns the final states and then the outputs of all steps. Past its length, a sequence
/// keeps its states and outputs zeros.
Vars runDirection(SourceNode& n, Var x, const Vars& states, bool backwards, int64_t direction,
                  const std::function<Vars(Subgraph&, Var, const Vars&)>& advance) {
    const auto inOrder = [&](Var steps) { return backwards ? flip(steps, 0) : steps; };
    x = matmul(x, transpose(pick(n[1], 0, direction), {1, 0}));
    if (n.optional(3)) x = x + chunks(pick(n[3], 0, direction), 0, 2)[0];
    Vars scanned{inOrder(x)};
    if (const std::optional<Var> lengths = n.optional(4))
        scanned.push_back(inOrder(positions(x, 0) < alongAxis(toInteger(*lengths), 1, 3)));
    Vars results = repeat(x.size(0), states, scanned, [&](Subgraph& step) {
        const Vars old = step.loopInputs(states.size());
        Vars next = advance(step, step.input(1 + old.size()), old);
        next.push_back(next[0]);
        for (size_t i = 0; scanned.size() > 1 && i < next.size(); ++i)
            next[i] = select(step.input(2 + old.size()), next[i], i < old.size() ? old[i] : next[i].scalar(0));
        return next;
    });
    results.back() = inOrder(results.back());
    return results;
}

Items recurrent(SourceNode& n, Step step, int stateCount, std::vector<std::string> activations) {
    const auto backwards = n.choice<std::vector<bool>>(
        "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
    const int64_t perDirection = std::ssize(activations);
    for (int64_t i = 0; i < perDirection; ++i) activations.push_back(activations[i]);
    if (n.has("activations")) activations = n.texts("activations");
    if (std::ssize(activations) < perDirection * std::ssize(backwards))
        invalid("it needs {} activations for each direction", perDirection);
    if (n[0].rank() != 3) invalid("the input must have rank 3, and is {}", toText(n[0].shape()));
    const Dim hidden = n[2].shape()[n[2].axis(2)];
    if (n.has("hidden_size") && hidden != n.integer("hidden_size"))
        invalid("the hidden_size is not the weights' {}", hidden.text());
    const bool batchFirst = n.flag("layout");
    const Var x = batchFirst ? moveAxis(n[0], 0, 1) : n[0];

    std::vector<Vars> parts(1 + stateCount);
    for (int64_t direction = 0; direction < std::ssize(backwards); ++direction) {
        Vars states;
        for (int i = 0; i < stateCount; ++i) {
            const Var first = n.optional(5 + i) ? pick(n[5 + i], batchFirst ? 1 : 0, direction) : x.scalar(0);
            states.push_back(reshape(expand(first, {x.size(1), n[2].size(2)}), {x.size(1), n[2].size(2)}));
        }
        const Vars results = runDirection(n, x, states, backwards[direction], direction,
                                          [&](Subgraph& graph, Var input, const Vars& old) {
                                              return step({n, graph, direction, activations, perDirection}, input, old);
                                          });
        for (size_t i = 0; i < parts.size(); ++i) parts[(i + 1) % parts.size()].push_back(results[i]);
    }
    Vars outputs;
    for (const Vars& directions : parts) outputs.push_back(moveAxis(stack(directions, -3), -2, batchFirst ? 0 : -2));
    return outputs;
}

}  // namespace

const Lowerings kRecurrentOps = {
    {"GRU", [](SourceNode& n) -> Items { return recurrent(n, gruStep, 1, {"Sigmoid", "Tanh"}); }},
    {"LSTM", [](SourceNode& n) -> Items { return recurrent(n, lstmStep, 2, {"Sigmoid", "Tanh", "Tanh"}); }},
    {"RNN", [](SourceNode& n) -> Items { return recurrent(n, plainStep, 1, {"Tanh"}); }},
};

}  // namespace minnow::impl::onnx
