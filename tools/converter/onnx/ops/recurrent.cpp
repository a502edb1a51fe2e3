// Lowers RNN, GRU and LSTM to one MatMul that projects the input for all directions, and a Recurrent op. A cell that
// the op lacks, such as one with peepholes, becomes a Loop over the time steps.

#include "core/composite/recurrent.hpp"
#include "converter/onnx/ops/ops.hpp"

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

/// Returns the op's activations, of which each direction has as many as `usual`.
std::vector<std::string> activationsOf(SourceNode& n, const std::vector<std::string>& usual, int64_t directions) {
    std::vector<std::string> names = usual;
    names.insert(names.end(), usual.begin(), usual.end());
    if (n.has("activations")) names = n.texts("activations");
    if (std::ssize(names) < std::ssize(usual) * directions)
        invalid("it needs {} activations for each direction", usual.size());
    names.resize(usual.size() * directions);
    return names;
}

/// Returns what recurrentLayer() does, for any cell.
Vars inLoops(SourceNode& n, const Recurrent& op, Step step, const std::vector<std::string>& activations, Var x,
             const Vars& states, const std::optional<Var>& lengths) {
    std::vector<Vars> parts(1 + states.size());
    for (int64_t direction = 0; direction < op.directions(); ++direction) {
        Vars first;
        for (const Var& state : states) first.push_back(pick(state, 1, direction));
        const auto advance = [&](Subgraph& graph, Var input, const Vars& old) {
            return step({n, graph, direction, activations, std::ssize(activations) / op.directions()}, input, old);
        };
        const Vars results = loopOverSteps(chunks(x, -1, op.directions())[direction], first, advance,
                                           op.runsBackward(direction), lengths);
        for (size_t i = 0; i < parts.size(); ++i) parts[(i + 1) % parts.size()].push_back(results[i]);
    }
    Vars outputs;
    for (const Vars& directions : parts) outputs.push_back(stack(directions, -2));
    return outputs;
}

Items recurrent(SourceNode& n, Recurrent::Cell cell, Step step, const std::vector<std::string>& usual) {
    using enum Recurrent::Direction;
    Recurrent op{cell, n.choice<Recurrent::Direction>(
                           "direction", {{"forward", Forward}, {"reverse", Backward}, {"bidirectional", Both}})};
    const std::vector<std::string> activations = activationsOf(n, usual, op.directions());
    if (n[0].rank() != 3) invalid("the input must have rank 3, and is {}", toText(n[0].shape()));
    const Dim hidden = n[2].shape()[n[2].axis(2)];
    if (n.has("hidden_size") && hidden != n.integer("hidden_size"))
        invalid("the hidden_size is not the weights' {}", hidden.text());
    const bool batchFirst = n.flag("layout");

    Var x = matmul(batchFirst ? moveAxis(n[0], 0, 1) : n[0], transpose(flatten(n[1], 2), {1, 0}));
    if (n.optional(3)) x = x + toList(chunks(n[3], 1, 2)[0]);
    const Vars stateShape{x.size(1), x.integers({op.directions()}), n[2].size(2)};
    Vars states;
    for (size_t i = 5; std::ssize(states) < op.states(); ++i) {
        const Var first = n.optional(i) ? moveAxis(n[i], batchFirst ? 0 : 1, 0) : x.scalar(0);
        states.push_back(reshape(expand(first, stateShape), stateShape));
    }
    const std::optional<Var> lengths = n.optional(4) ? std::optional(toInteger(n[4])) : std::nullopt;

    const bool isRelu = usual.size() == 1 && std::ranges::count(activations, "Relu") == op.directions();
    if (isRelu) op.cell = Recurrent::Cell::Relu;
    bool fits = !n.has("clip") && !(cell == Recurrent::Cell::Lstm && (n.optional(7) || n.flag("input_forget")));
    for (size_t i = 0; i < activations.size(); ++i) fits &= isRelu || activations[i] == usual[i % usual.size()];
    const Var bias = n.optional(3) ? chunks(n[3], 1, 2)[1] : expand(x.scalar(0), {n[2].sizes(0, 2)});
    Vars outputs = fits ? recurrentLayer(op, x, n[2], bias, states, lengths)
                        : inLoops(n, op, step, activations, x, states, lengths);
    for (Var& y : outputs) y = moveAxis(y, -3, batchFirst ? 0 : -2);
    return outputs;
}

Items gru(SourceNode& n) {
    using enum Recurrent::Cell;
    return recurrent(n, n.flag("linear_before_reset") ? GruResetLast : Gru, gruStep, {"Sigmoid", "Tanh"});
}

}  // namespace

const Lowerings kRecurrentOps = {
    {"GRU", gru},
    {"LSTM",
     [](SourceNode& n) -> Items { return recurrent(n, Recurrent::Cell::Lstm, lstmStep, {"Sigmoid", "Tanh", "Tanh"}); }},
    {"RNN", [](SourceNode& n) -> Items { return recurrent(n, Recurrent::Cell::Tanh, plainStep, {"Tanh"}); }},
};

}  // namespace minnow::impl::onnx
