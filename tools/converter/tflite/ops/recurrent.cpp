#include "converter/lowering/control_flow.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

/// The variable at an input, as floats with a row of `width` for each of the batch.
Var stateOf(Operator& n, size_t input, Var batch, Var width) {
    Scope& scope = n.scope();
    if (scope.isDefined(n.indexOf(input))) return reshape(n[input], {batch, width});
    const Sizes sizes = numbersOf(scope.tensor(n.indexOf(input)).shape());
    const Var rows =
        scope.model().variables.read(scope.builder(), scope.nameOf(n.indexOf(input)), DataType::Float32, sizes);
    // Zeros serve a batch of any size.
    return rows.constant() ? expand(rows.scalar(0), {batch, width}) : reshape(rows, {batch, width});
}

void keepState(Operator& n, size_t input, Var value) {
    n.scope().model().variables.write(n.scope().nameOf(n.indexOf(input)), value);
    n.scope().define(n.indexOf(input), value);
}

/// The new states from the old, of which the first is the output. `x` has been through the input's weights.
using Step = std::function<Vars(Subgraph& step, Var x, const Vars& states)>;

/// x is [time, batch, width], or one step without that axis. The states are the inputs from `firstState` on.
Var run(Operator& n, Var x, size_t firstState, const Vars& widths, const Step& advance) {
    Vars states;
    for (const Var& width : widths) states.push_back(stateOf(n, firstState + states.size(), x.size(-2), width));
    const Var steps = x.rank() == 2 ? unsqueeze(x, {0}) : x;
    const Vars results = repeat(steps.size(0), states, {steps}, [&](Subgraph& step) {
        Vars old;
        for (size_t i = 0; i < states.size(); ++i) old.push_back(step.input(1 + i));
        Vars next = advance(step, step.input(1 + old.size()), old);
        next.push_back(next[0]);
        return next;
    });
    for (size_t i = 0; i < states.size(); ++i) keepState(n, firstState + i, results[i]);
    return x.rank() == 2 ? results[0] : results.back();
}

Var swapTime(Var x, bool isTimeMajor) { return isTimeMajor || x.rank() < 3 ? x : moveAxis(x, 0, 1); }

Var rnn(Operator& n, Var x, wire::Activation activation) {
    return run(n, project(x, n[1]) + n[3], 4, {n[2].size(1)}, [&](Subgraph& step, Var input, const Vars& states) {
        return Vars{activate(input + project(states[0], step(n[2])), activation)};
    });
}

/// Where one direction of an LSTM has its inputs. Each group has one for each gate: input, forget, cell and output. An
/// input gate without weights is 1 - forget.
struct LstmInputs {
    size_t weights;
    size_t states;
    std::optional<size_t> norms{};

    size_t recurrentWeights() const { return weights + 4; }
    size_t peephole(size_t gate) const { return weights + 8 + std::min<size_t>(gate, 2); }  ///< The cell has none.
    size_t biases() const { return weights + 11; }
    size_t projection() const { return weights + 15; }  ///< And then its bias.
};

template <class Table>
Var lstm(Operator& n, Var x, const LstmInputs& places) {
    const auto& options = n.options<Table>();
    const size_t firstGate = n.has(places.weights) ? 0 : 1;
    const bool normalizes = places.norms && n.has(*places.norms + 1);
    const auto ofAllGates = [&](size_t first) {
        Vars parts;
        for (size_t gate = firstGate; gate < 4; ++gate) parts.push_back(n[first + gate]);
        return concat(parts);
    };
    const auto clipped = [](Var y, float limit) { return limit > 0 ? clip(y, -limit, limit) : y; };
    x = project(x, ofAllGates(places.weights));
    if (!normalizes) x = x + ofAllGates(places.biases());
    const Var recurrent = transpose(ofAllGates(places.recurrentWeights()), {1, 0});
    const Vars widths{recurrent.size(0), n[places.weights + 1].size(0)};
    return run(n, x, places.states, widths, [&](Subgraph& step, Var input, const Vars& states) {
        const Vars sums = chunks(input + matmul(states[0], step(recurrent)), -1, static_cast<int64_t>(4 - firstGate));
        const auto gate = [&](size_t index, Var cell) {
            Var y = sums[index - firstGate];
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
    });
}

Results lstmStep(Operator& n) {
    if (n.options<wire::Lstm>().is_basic()) unsupported("the basic kernel is not supported");
    return lstm<wire::Lstm>(n, n[0], {1, 18, 20});
}

Results sequenceLstm(Operator& n) {
    const auto& o = n.options<wire::SequenceLstm>();
    if (o.is_diagonal()) unsupported("diagonal recurrent weights are not supported");
    return swapTime(lstm<wire::SequenceLstm>(n, swapTime(n[0], o.is_time_major()), {1, 18, 20}), o.is_time_major());
}

/// With an auxiliary input, the backward direction reads that one.
Results bidirectionalLstm(Operator& n) {
    using Table = wire::BidirectionalLstm;
    if (n.has(41)) unsupported("auxiliary weights are not supported");
    const auto swapped = [&](Var x) { return swapTime(x, n.options<Table>().is_time_major()); };
    const Vars outputs{swapped(lstm<Table>(n, swapped(n[0]), {1, 35})),
                       swapped(flip(lstm<Table>(n, flip(swapped(n[n.has(39) ? 39 : 0]), 0), {18, 37}), 0))};
    return n.options<Table>().merges_outputs() ? Vars{concat(outputs, -1)} : outputs;
}

/// Each filter remembers its last few results, and weighs them by age. An output sums `rank` filters.
Results svdf(Operator& n) {
    const auto& o = n.options<wire::Svdf>();
    const Var batch = n[0].size(0);
    const Var old = reshape(stateOf(n, 4, batch, productOf(n[2].sizes())), {batch, n[2].sizes()});
    const Var memory = concat({slice(old, 2, 1, kEnd), unsqueeze(project(n[0], n[1]), {2})}, 2);
    keepState(n, 4, flatten(memory, 1));
    return activate(plus(sum(splitAxis(memory * n[2], 1, {-1, o.rank()}), {2, 3}, false), n.optional(3)),
                    o.activation());
}

constexpr Lowering kLowerings[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectionalLstm},
    {"LSTM", lstmStep},
    {"RNN", [](Operator& n) -> Results { return rnn(n, n[0], n.options<wire::Rnn>().activation()); }},
    {"SVDF", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequenceLstm},
    {"UNIDIRECTIONAL_SEQUENCE_RNN",
     [](Operator& n) -> Results {
         const auto& o = n.options<wire::SequenceRnn>();
         return swapTime(rnn(n, swapTime(n[0], o.is_time_major()), o.activation()), o.is_time_major());
     }},
};

}  // namespace

Lowerings recurrentOps() { return kLowerings; }

}  // namespace minnow::impl::tflite
