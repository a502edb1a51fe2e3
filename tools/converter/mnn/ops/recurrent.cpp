// Lowers the recurrent layers that MNN keeps as one op, which are LSTM, RNN and GRU, to a MatMul and a Recurrent op.
// MNN's converter writes most recurrent layers as a While instead.

#include "core/composite/recurrent.hpp"

#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {
namespace {

/// Runs a layer on the projected input x, and returns all outputs [steps, directions, batch, units], then each final
/// state [directions, batch, units]. The initial states are the inputs from `firstState` on, or else zeros.
Vars runLayer(Operator& n, Recurrent::Cell cell, Var x, Var weights, Var bias, size_t firstState) {
    if (n[0].rank() != 3) invalid("the input must have rank 3, and is {}", toText(n[0].shape()));
    const Dim count = weights.shape()[weights.axis(0)];
    if (count != 1 && count != 2) invalid("it has {} directions", count.text());
    const Recurrent op{cell, count == 2 ? Recurrent::Direction::Both : Recurrent::Direction::Forward};
    const Vars shape{x.size(1), weights.size(0), weights.size(2)};
    Vars states;
    for (size_t i = firstState; std::ssize(states) < op.states(); ++i)
        states.push_back(reshape(expand(n.has(i) ? moveAxis(n[i], 1, 0) : x.scalar(0), shape), shape));
    Vars outputs = recurrentLayer(op, x, weights, bias, states);
    for (Var& y : outputs) y = moveAxis(y, -3, -2);
    return outputs;
}

/// The inputs are those of ONNX's op, but with the two biases summed and without the sequence lengths.
template <Recurrent::Cell Cell>
Results lstmOrRnn(Operator& n) {
    const auto& p = n.parameter<wire::Lstm>();
    if (p.weights()) unsupported("Caffe's form is not supported");
    if (p.clip() != 0) unsupported("the field \"clippingThreshold\" is not supported");
    const Var x = matmul(n[0], transpose(flatten(n[1], 2), {1, 0}));
    return runLayer(n, Cell, x, n[2], reshape(n[3], {n[1].sizes(0, 2)}), 4);
}

/// A direction has five inputs: the weights and bias of the update and reset gates, those of the candidate, and the
/// recurrent bias for all three. The weights have the input's rows and then the state's. The initial state may follow.
Results gru(Operator& n) {
    const auto& p = n.parameter<wire::Gru>();
    const size_t firstState = p.is_bidirectional() ? 11 : 6;
    Vars inputWeights;
    Vars inputBiases;
    Vars weights;
    Vars biases;
    for (size_t first = 1; first < firstState; first += 5) {
        const Var both = concat({n[first], n[first + 2]}, 1);
        inputWeights.push_back(slice(both, 0, both.integer(0), n[0].size(2)));
        inputBiases.push_back(concat({toList(n[first + 1]), toList(n[first + 3])}));
        weights.push_back(transpose(slice(both, 0, n[0].size(2), both.size(0)), {1, 0}));
        biases.push_back(toList(n[first + 4]));
    }
    const Vars outputs = runLayer(n, p.resets_last() ? Recurrent::Cell::GruResetLast : Recurrent::Cell::Gru,
                                  matmul(n[0], concat(inputWeights, 1)) + concat(inputBiases), stack(weights, 0),
                                  stack(biases, 0), firstState);
    return p.gives_all_steps() ? outputs : Vars{outputs[1]};
}

}  // namespace

const Lowerings kRecurrentOps = {{Kind::LSTM, lstmOrRnn<Recurrent::Cell::Lstm>},
                                 {Kind::RNN, lstmOrRnn<Recurrent::Cell::Tanh>},
                                 {Kind::RNNSequenceGRU, gru}};

}  // namespace minnow::impl::mnn
