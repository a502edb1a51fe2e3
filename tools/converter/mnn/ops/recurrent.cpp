// Lowers the recurrent layers that MNN keeps as one op: LSTM, RNN and GRU. Each becomes a Loop over the time steps.
// MNN's converter writes most recurrent layers as a While instead.

#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {
namespace {

/// This describes one direction of a layer.
struct Direction {
    Var gates;    ///< This is the input's contribution to each step, as [steps, batch, gates].
    Vars states;  ///< The first state is also the output.
    std::function<Vars(Subgraph& graph, Var gates, const Vars& states)> step;
};

/// Returns all outputs [steps, directions, batch, units], then each final state [directions, batch, units]. A second
/// direction runs backwards.
Vars run(const std::vector<Direction>& directions) {
    const size_t count = directions.at(0).states.size();
    std::vector<Vars> parts(1 + count);
    for (const Direction& direction : directions) {
        const auto inOrder = [&](Var steps) { return &direction == directions.data() ? steps : flip(steps, 0); };
        const Vars results =
            repeat(direction.gates.size(0), direction.states, {inOrder(direction.gates)}, [&](Subgraph& graph) {
                Vars next = direction.step(graph, graph.input(1 + count), graph.loopInputs(count));
                next.push_back(next[0]);
                return next;
            });
        parts[0].push_back(inOrder(results.back()));
        for (size_t i = 0; i < count; ++i) parts[1 + i].push_back(results[i]);
    }
    Vars outputs;
    for (const Vars& part : parts) outputs.push_back(stack(part, -3));
    return outputs;
}

/// Returns an initial state [batch, units], from an input [directions, batch, units] if there is one, or else zeros.
Var firstState(Operator& n, size_t input, int64_t direction, Var units) {
    if (n[0].rank() != 3) invalid("the input must have rank 3, and is {}", toText(n[0].shape()));
    const Vars shape{n[0].size(1), units};
    return reshape(expand(n.has(input) ? pick(n[input], 0, direction) : n[0].scalar(0), shape), shape);
}

/// The inputs are those of ONNX's op, but with the two biases summed and without the sequence lengths.
template <bool HasCell>
Results lstmOrRnn(Operator& n) {
    const auto& p = n.parameter<wire::Lstm>();
    if (p.weights()) unsupported("Caffe's form is not supported");
    if (p.clip() != 0) unsupported("the field \"clippingThreshold\" is not supported");
    const Dim count = n[1].shape()[n[1].axis(0)];
    if (count != 1 && count != 2) invalid("it has {} directions", count.text());
    std::vector<Direction> directions;
    for (int64_t i = 0; i < count.number(); ++i) {
        const auto weights = [&](size_t input) { return transpose(pick(n[input], 0, i), {1, 0}); };
        Vars states{firstState(n, 4, i, n[2].size(2))};
        if (HasCell) states.push_back(firstState(n, 5, i, n[2].size(2)));
        const auto step = [recurrent = weights(2)](Subgraph& graph, Var x, const Vars& old) -> Vars {
            x = x + matmul(old[0], graph(recurrent));
            if (!HasCell) return {tanh(x)};
            const Vars gates = chunks(x, -1, 4);  // The gates are in the order input, output, forget and cell.
            const Var cell = sigmoid(gates[2]) * old[1] + sigmoid(gates[0]) * tanh(gates[3]);
            return {sigmoid(gates[1]) * tanh(cell), cell};
        };
        const Var bias = pick(reshape(n[3], {n[1].sizes(0, 2)}), 0, i);
        directions.push_back({matmul(n[0], weights(1)) + bias, states, step});
    }
    return run(directions);
}

/// A direction has five inputs: the weights and bias of the update and reset gates, those of the candidate, and the
/// recurrent bias for all three. The weights have the input's rows and then the state's. The initial state may follow.
Results gru(Operator& n) {
    const auto& p = n.parameter<wire::Gru>();
    const int64_t count = p.is_bidirectional() ? 2 : 1;
    std::vector<Direction> directions;
    for (int64_t i = 0; i < count; ++i) {
        const size_t first = 1 + 5 * i;
        const Var units = n[first + 2].size(1);
        const Var weights = concat({n[first], n[first + 2]}, 1);
        const Var recurrent = slice(weights, 0, n[0].size(2), weights.size(0));
        const Var bias = toList(n[first + 4]);
        const auto step = [=, resetsLast = p.resets_last()](Subgraph& graph, Var x, const Vars& old) -> Vars {
            const auto recur = [&](Var h, int64_t from, int64_t to) {
                const auto part = [&](Var all) {
                    return graph(slice(all, -1, units * units.integer(from), units * units.integer(to)));
                };
                return matmul(h, part(recurrent)) + part(bias);
            };
            const Vars inputs = chunks(x, -1, 3);
            const Vars gates = chunks(recur(old[0], 0, resetsLast ? 3 : 2), -1, resetsLast ? 3 : 2);
            const Var update = sigmoid(inputs[0] + gates[0]);
            const Var reset = sigmoid(inputs[1] + gates[1]);
            const Var candidate = tanh(inputs[2] + (resetsLast ? reset * gates[2] : recur(reset * old[0], 2, 3)));
            return {(1 - update) * candidate + update * old[0]};
        };
        const Var gates = matmul(n[0], slice(weights, 0, units.integer(0), n[0].size(2))) +
                          concat({toList(n[first + 1]), toList(n[first + 3])});
        directions.push_back({gates, {firstState(n, 1 + 5 * count, i, units)}, step});
    }
    const Vars outputs = run(directions);
    return p.gives_all_steps() ? outputs : Vars{outputs[1]};
}

}  // namespace

const Lowerings kRecurrentOps = {
    {Kind::LSTM, lstmOrRnn<true>}, {Kind::RNN, lstmOrRnn<false>}, {Kind::RNNSequenceGRU, gru}};

}  // namespace minnow::impl::mnn
