// Lowers TFLite's recurrent layers: RNN and LSTM (single-step, sequence and bidirectional), and SVDF. A plain cell
// becomes a Recurrent op and any other a Loop. The layers' state lives in variable tensors.

#include "core/composite/recurrent.hpp"

#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

/// Returns the state in the variable at an input, as floats [batch, width].
Var stateOf(Operator& n, size_t input, Var batch, Var width) {
    Variables& variables = n.scope().model().variables;
    // The file sizes a state for one batch size, and the input may have another.
    const Var wanted = concat({batch, width});
    const std::optional<Shape> shape = wanted.builder()[wanted.id()].elements;
    const std::optional<int64_t> id = variables.idOf(n.scope().graph(), n.indexOf(input));
    if (id && shape && product(*shape) != countOf(sizesOf(n.input(input)))) {
        Sizes sizes;
        for (const Dim& size : *shape) sizes.push_back(size.isNumber() ? size.number() : -1);
        variables.resize(*id, sizes);
    }
    const Var rows = n[input];
    return reshape(id && !isStatic(rows.shape()) ? fitAxis(rows, 0, batch) : rows, {batch, width});
}

/// Writes `value` to the variable at an input. The state keeps its previous shape, if that is fixed.
void keepState(Operator& n, size_t input, Var value) {
    const Var old = n.stored(input);
    if (n.input(input).is_variable())
        n.scope().define(n.indexOf(input), isStatic(old.shape()) ? reshape(value, {old.sizes()}) : value);
}

/// A Recurrence takes the projected input [time, batch, width] and the initial states. It returns the final states, and
/// then the outputs of all steps.
using Recurrence = std::function<Vars(Var x, const Vars& states)>;

Recurrence inLoop(const RecurrentStep& advance) {
    return [=](Var x, const Vars& states) { return loopOverSteps(x, states, advance); };
}

/// `weights` is [gates * hidden, hidden], with the gates in the Recurrent op's order.
Recurrence inOneOp(Recurrent::Cell cell, Var weights) {
    return [=](Var x, Vars states) {
        for (Var& state : states) state = unsqueeze(state, {1});
        const Var noBias = expand(x.scalar(0), {x.integers({1}), weights.size(0)});
        Vars results = recurrentLayer({cell}, x, unsqueeze(weights, {0}), noBias, states);
        for (Var& result : results) result = squeeze(result, {-2});
        std::ranges::rotate(results, results.begin() + 1);
        return results;
    };
}

/// Runs the recurrence over x, which is [time, batch, width], or a single step without the time axis. The states are
/// the inputs from `firstState` on.
Var run(Operator& n, Var x, size_t firstState, const Vars& widths, const Recurrence& recur) {
    Vars states;
    for (const Var& width : widths) states.push_back(stateOf(n, firstState + states.size(), x.size(-2), width));
    const Vars results = recur(x.rank() == 2 ? unsqueeze(x, {0}) : x, states);
    for (size_t i = 0; i < states.size(); ++i) keepState(n, firstState + i, results[i]);
    return x.rank() == 2 ? results[0] : results.back();
}

Var swapTime(Var x, bool isTimeMajor) { return isTimeMajor || x.rank() < 3 ? x : moveAxis(x, 0, 1); }

/// Lowers a plain RNN. The inputs from `first` on are the input weights, the recurrent weights, the bias and the state.
/// `x` has already been multiplied by the input weights.
Var rnn(Operator& n, Var x, size_t first, wire::Activation activation) {
    const Var recurrent = n[first + 1];
    Recurrence recur = inLoop([&](Subgraph& step, Var input, const Vars& states) {
        return Vars{activate(input + project(states[0], step(recurrent)), activation)};
    });
    if (activation == wire::Activation::TANH) recur = inOneOp(Recurrent::Cell::Tanh, recurrent);
    if (activation == wire::Activation::RELU) recur = inOneOp(Recurrent::Cell::Relu, recurrent);
    return run(n, x + n[first + 2], first + 3, {recurrent.size(1)}, recur);
}

/// A Direction lowers one direction of a layer, from its time-major input and auxiliary input.
using Direction = std::function<Var(bool isBackward, Var x, const std::optional<Var>& auxiliary)>;

/// Lowers a bidirectional layer. An auxiliary input that has weights is added to both directions. One without weights
/// is the backward direction's input.
template <class Table>
Vars bothWays(Operator& n, size_t auxiliary, bool hasWeights, const Direction& lower) {
    const auto& options = n.options<Table>();
    Vars outputs;
    for (const bool isBackward : {false, true}) {
        const auto inOrder = [&](Var x) { return isBackward ? flip(x, 0) : x; };
        const auto steps = [&](size_t input) { return inOrder(swapTime(n[input], options.is_time_major())); };
        const Var x = steps(isBackward && n.has(auxiliary) && !hasWeights ? auxiliary : 0);
        const Var y = lower(isBackward, x, hasWeights ? std::optional(steps(auxiliary)) : std::nullopt);
        outputs.push_back(swapTime(inOrder(y), options.is_time_major()));
    }
    return options.merges_outputs() ? Vars{concat(outputs, -1)} : outputs;
}

Results bidirectionalRnn(Operator& n) {
    using Table = wire::BidirectionalRnn;
    return bothWays<Table>(n, 9, n.has(10), [&](bool isBackward, Var x, const std::optional<Var>& auxiliary) {
        const size_t first = isBackward ? 5 : 1;
        // If the input is batch-major, LiteRT's backward direction always reads the main input.
        if (isBackward && !n.options<Table>().is_time_major()) x = flip(swapTime(n[0], false), 0);
        x = project(x, n[first]);
        if (auxiliary) x = x + project(*auxiliary, n[isBackward ? 11 : 10]);
        return rnn(n, x, first, n.options<Table>().activation());
    });
}

/// This holds the input indices of one direction of an LSTM. Each group has an input for each gate: input, forget, cell
/// and output. An input gate without weights is 1 - forget (CIFG).
struct LstmInputs {
    size_t weights;
    size_t states;
    std::optional<size_t> norms{};
    size_t auxiliaryWeights = 0;

    size_t recurrentWeights() const { return weights + 4; }
    /// The cell gate has no peephole.
    size_t peephole(size_t gate) const { return weights + 8 + std::min<size_t>(gate, 2); }
    size_t biases() const { return weights + 11; }
    size_t projection() const { return weights + 15; }  ///< The projection's bias follows it.
};

template <class Table>
Var lstm(Operator& n, Var x, const LstmInputs& places, const std::optional<Var>& auxiliary = {}) {
    const auto& options = n.options<Table>();
    const size_t firstGate = n.has(places.weights) ? 0 : 1;
    const bool normalizes = places.norms && n.has(*places.norms + 1);
    const bool isPlain = firstGate == 0 && !normalizes && !n.has(places.peephole(0)) && !n.has(places.peephole(1)) &&
                         !n.has(places.peephole(3)) && !n.has(places.projection()) && !(options.cell_clip() > 0) &&
                         options.activation() == wire::Activation::TANH;
    const auto order = isPlain ? std::array<size_t, 4>{0, 3, 1, 2} : std::array<size_t, 4>{0, 1, 2, 3};
    const auto ofAllGates = [&](size_t first, bool areMatrices = true) {
        Vars parts;
        for (const size_t gate : std::span(order).subspan(firstGate)) {
            const Var part = n[first + gate];
            parts.push_back(areMatrices && part.rank() == 1 ? diagonalMatrix(part) : part);
        }
        return concat(parts);
    };
    const auto clipped = [](Var y, float limit) { return limit > 0 ? clip(y, -limit, limit) : y; };
    x = project(x, ofAllGates(places.weights));
    if (auxiliary) x = x + project(*auxiliary, ofAllGates(places.auxiliaryWeights));
    if (!normalizes) x = x + ofAllGates(places.biases(), false);
    const Var recurrent = ofAllGates(places.recurrentWeights());
    const Vars widths{recurrent.size(1), n[places.weights + 1].size(0)};
    if (isPlain) return run(n, x, places.states, widths, inOneOp(Recurrent::Cell::Lstm, recurrent));
    const auto advance = [&](Subgraph& step, Var input, const Vars& states) {
        const Vars preactivations = chunks(input + matmul(states[0], step(transpose(recurrent, {1, 0}))), -1,
                                           static_cast<int64_t>(4 - firstGate));
        const auto gate = [&](size_t index, Var cell) {
            Var y = preactivations[index - firstGate];
            if (index != 2 && n.has(places.peephole(index))) y = y + cell * step(n[places.peephole(index)]);
            if (normalizes)
                y = normalize(y, {-1}, 1e-8).y * step(n[*places.norms + index]) + step(n[places.biases() + index]);
            return index == 2 ? activate(y, options.activation()) : sigmoid(y);
        };
        const Var forget = gate(1, states[1]);
        const Var taken = (firstGate == 0 ? gate(0, states[1]) : 1 - forget) * gate(2, states[1]);
        const Var cell = clipped(forget * states[1] + taken, options.cell_clip());
        Var output = gate(3, cell) * activate(cell, options.activation());
        if (!n.has(places.projection())) return Vars{output, cell};
        output = project(output, step(n[places.projection()]));
        if (n.has(places.projection() + 1)) output = output + step(n[places.projection() + 1]);
        return Vars{clipped(output, options.projection_clip()), cell};
    };
    return run(n, x, places.states, widths, inLoop(advance));
}

/// Lowers the BASIC kernel. Its inputs are x, the previous output, one weight matrix for both, the bias and the
/// previous cell. It returns the new output and cell, then the MatMul's input and its result.
Vars basicLstm(Operator& n) {
    const Var both = concat({n[0], n[1]}, -1);
    const Var preactivations = project(both, n[2]) + n[3];
    const Vars gates = chunks(preactivations, -1, 4);
    const Var cell = sigmoid(gates[0]) * tanh(gates[1]) + sigmoid(gates[2]) * n[4];
    const Var output = sigmoid(gates[3]) * tanh(cell);
    keepState(n, 1, output);
    keepState(n, 4, cell);
    return {output, cell, both, preactivations};
}

Results lstmStep(Operator& n) {
    switch (n.options<wire::Lstm>().kernel()) {
        case wire::LstmKernel::FULL: return lstm<wire::Lstm>(n, n[0], {1, 18, 20});
        case wire::LstmKernel::BASIC: return basicLstm(n);
        default: unsupported("its kernel is not known");
    }
}

Results sequenceLstm(Operator& n) {
    const auto& o = n.options<wire::SequenceLstm>();
    return swapTime(lstm<wire::SequenceLstm>(n, swapTime(n[0], o.is_time_major()), {1, 18, 20}), o.is_time_major());
}

Results bidirectionalLstm(Operator& n) {
    using Table = wire::BidirectionalLstm;
    return bothWays<Table>(n, 39, n.has(41), [&](bool isBackward, Var x, const std::optional<Var>& auxiliary) {
        return lstm<Table>(n, x, isBackward ? LstmInputs{18, 37, {}, 44} : LstmInputs{1, 35, {}, 40}, auxiliary);
    });
}

/// In an SVDF, each filter remembers its last few results, and weights them by age. An output sums `rank` filters.
/// LiteRT's integer kernel applies no activation.
Results svdf(Operator& n) {
    const auto& o = n.options<wire::Svdf>();
    const Var batch = n[0].size(0);
    const Var old = reshape(stateOf(n, 4, batch, productOf(n[2].sizes())), {batch, n[2].sizes()});
    const Var memory = concat({slice(old, 2, 1, kEnd), unsqueeze(project(n[0], n[1]), {2})}, 2);
    keepState(n, 4, flatten(memory, 1));
    const Var y = plus(sum(splitAxis(memory * n[2], 1, {-1, o.rank()}), {2, 3}, false), n.optional(3));
    return isQuantized(n.output()) ? y : activate(y, o.activation());
}

}  // namespace

const Lowerings kRecurrentOps = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectionalLstm},
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectionalRnn},
    {"LSTM", lstmStep},
    {"RNN", [](Operator& n) -> Results { return rnn(n, project(n[0], n[1]), 1, n.options<wire::Rnn>().activation()); }},
    {"SVDF", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequenceLstm},
    {"UNIDIRECTIONAL_SEQUENCE_RNN",
     [](Operator& n) -> Results {
         const auto& o = n.options<wire::SequenceRnn>();
         const Var x = project(swapTime(n[0], o.is_time_major()), n[1]);
         return swapTime(rnn(n, x, 1, o.activation()), o.is_time_major());
     }},
};

}  // namespace minnow::impl::tflite
