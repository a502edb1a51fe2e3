// RNN, GRU and LSTM on the CPU. Each time step is a GEMM of the state with packed weights, and then the gates.
// Directions and sequences go to different threads, and so do the units of a large layer, whose threads then meet at
// every step.

#include "backend/cpu/microkernels/recurrent.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu/gemm/panels.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {
namespace {

/// A job is one direction of a block of sequences. Each of its tasks computes a slice of the units.
class RecurrentKernel final : public Kernel {
public:
    RecurrentKernel(const KernelContext& context, const Recurrent& op)
        : Kernel(context, context.region.name(op.gates() == 4 ? "lstm" : (op.gates() == 3 ? "gru" : "rnn"))),
          op_(op),
          output_(Output::seenAs(context, region_.epilogue,
                                 [](const Layout& layout) { return layout.selected({2, 0, 1, 3}); })) {
        if (!context.constantOf(region_.inputs[Weights])) return;
        place(Weights, {});
        cutUnits(region_.inputs[Weights].layout.shape[2].number());
        if (hidden_ == 0) return;
        packed_ = context.packed(region_.inputs[Weights], formatted("gates {}", op.gates()),
                                 op.directions() * packedCount(), [&](const float* from, float* to) {
                                     for (int64_t direction = 0; direction < op.directions(); ++direction)
                                         pack(panels_, from + direction * inputs_[Weights].strides[0],
                                              to + direction * packedCount());
                                 });
    }

    Work resize(const Bindings& bindings, int parts) override {
        output_.resize(bindings, 3);
        for (size_t i = 0; i < region_.inputs.size(); ++i) place(i, bindings);
        steps_ = region_.inputs[Projected].layout.shape[0].evaluate(bindings);
        batch_ = region_.inputs[Projected].layout.shape[1].evaluate(bindings);
        cutUnits(output_.columns());

        // Slices keep each thread's weights in its own cache, but a barrier pays only beside a long step.
        const int64_t threads = divideUp(parts, op_.directions());
        slices_ = std::clamp<int64_t>(std::min(threads, packedCount() / kMinSliceWeights), 1, std::ssize(panels_));
        blocks_ = std::max(divideUp(batch_, kMaxRows), std::min(batch_, threads / slices_));
        if (blocks_ >= threads) slices_ = 1;
        tasks_ = op_.directions() * blocks_ * slices_;
        maxRows_ = divideUp(batch_, blocks_);
        for (int64_t r = 0; r < maxRows_; ++r) rowOffsets_[r] = r * stride_;
        taskScratch_ = output_.scratch() + ((3 + op_.gates()) * maxRows_ + op_.gates()) * stride_ +
                       (packed_ ? 0 : roundUp(packedCount(), 16));
        return {tasks_, taskScratch_, slices_ > 1 ? phases() : 1};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        const Slice slice = sliceOf(task % tasks_, addresses, scratch);
        const int64_t first = task / tasks_;
        for (int64_t phase = first; phase < (slices_ > 1 ? first + 1 : phases()); ++phase) {
            if (phase == 0) {
                start(slice);
            } else {
                advance(slice, (phase - 1) / passes(), (phase - 1) % passes());
            }
            if (phase + 1 == phases()) writeStates(slice);
        }
    }

private:
    enum Operand : uint8_t { Projected, Weights, Bias, States, Lengths };
    static constexpr int64_t kMaxRows = 64;
    static constexpr int64_t kMinSliceWeights = 48 * 1024;

    struct Placed {
        int64_t offset = 0;
        Sizes strides;
    };

    /// What one task works on. The states are in the scratch of the job's first task, and the rest is in its own.
    struct Slice {
        Addresses addresses;
        int64_t direction;
        Rows sequences;
        std::span<const Panel> panels;
        int64_t unit;
        int64_t units;
        float* scratch;
        float* h[2];    ///< A step reads one of these, and writes the other.
        float* memory;  ///< This is an LSTM's cell, or the state of a GRU after its reset gate.
        float* sums;
        float* bias;
        float* weights;  ///< Weights that are not constant are packed here.
    };

    void place(size_t input, const Bindings& bindings) {
        const Layout& layout = region_.inputs[input].layout;
        inputs_[input] = {layout.offset.evaluate(bindings), evaluate(layout.strides, bindings)};
    }

    /// Returns the input's element at these leading indices.
    template <class T = float>
    const T* at(Operand input, Addresses addresses, std::initializer_list<int64_t> indices) const {
        int64_t offset = inputs_[input].offset;
        for (size_t axis = 0; const int64_t index : indices) offset += index * inputs_[input].strides[axis++];
        return reinterpret_cast<const T*>(addresses.bytes[region_.inputs[input].storage]) + offset;
    }

    void cutUnits(int64_t hidden) {
        hidden_ = hidden;
        stride_ = roundUp(hidden, 16);
        if (hidden > 0) panels_ = cutIntoPanels(microkernels_.lanes, microkernels_.panelVectors, hidden);
    }

    int64_t packedCount() const { return op_.gates() * stride_ * hidden_; }
    /// The gates of a panel's units lie one after the other.
    int64_t packedOffset(const Panel& panel, int64_t gate) const {
        return (panel.before * op_.gates() + gate * panel.width) * hidden_;
    }

    void pack(std::span<const Panel> panels, const float* from, float* to) const {
        const Sizes& strides = inputs_[Weights].strides;
        for (const Panel& panel : panels) {
            for (int64_t gate = 0; gate < op_.gates(); ++gate) {
                const FloatView weights{from + (gate * hidden_ + panel.column) * strides[1], strides[2], strides[1]};
                microkernels_.copy({{weights}, to + packedOffset(panel, gate), panel.width, hidden_, panel.columns});
            }
        }
    }

    /// A GRU that resets first needs all units' reset gates before any candidate, so its step has two passes.
    int64_t passes() const { return op_.cell == Recurrent::Cell::Gru ? 2 : 1; }
    int64_t phases() const { return 1 + steps_ * passes(); }

    Slice sliceOf(int64_t task, Addresses addresses, float* scratch) const {
        const int64_t index = task % slices_;
        const int64_t block = task / slices_ % blocks_;
        const std::span panels(panels_.begin() + partStart(std::ssize(panels_), slices_, index),
                               panels_.begin() + partStart(std::ssize(panels_), slices_, index + 1));
        const int64_t state = maxRows_ * stride_;
        float* const states = scratch + output_.scratch() - index * taskScratch_;
        float* const sums = scratch + output_.scratch() + 3 * state;
        float* const bias = sums + op_.gates() * state;
        return {.addresses = addresses,
                .direction = task / slices_ / blocks_,
                .sequences = {partStart(batch_, blocks_, block), partStart(batch_, blocks_, block + 1)},
                .panels = panels,
                .unit = panels.front().column,
                .units = panels.back().column + panels.back().columns - panels.front().column,
                .scratch = scratch,
                .h = {states, states + state},
                .memory = states + 2 * state,
                .sums = sums,
                .bias = bias,
                .weights = bias + op_.gates() * stride_};
    }

    /// Copies the slice's units of some rows into an array of the scratch.
    void copyUnits(const Slice& slice, FloatView from, float* to, int64_t rows) const {
        from.data += slice.unit * from.columnStride;
        microkernels_.copy({{from}, to + slice.unit, stride_, rows, slice.units});
    }

    void start(const Slice& slice) const {
        const auto [first, end] = slice.sequences;
        const Sizes& strides = inputs_[States].strides;
        for (int64_t state = 0; state < op_.states(); ++state) {
            copyUnits(slice, {at(States, slice.addresses, {state, first, slice.direction}), strides[1], strides[3]},
                      state == 0 ? slice.h[0] : slice.memory, end - first);
        }
        const int64_t step = inputs_[Bias].strides[1];
        copyUnits(slice, {at(Bias, slice.addresses, {slice.direction}), hidden_ * step, step}, slice.bias, op_.gates());
        if (packed_) return;
        // The padding of a panel is zeroed, since a denormal number there would slow the GEMM.
        const Panel& last = slice.panels.back();
        if (last.columns < last.width)
            std::fill_n(slice.weights + packedOffset(last, 0), op_.gates() * last.width * hidden_, 0.0F);
        pack(slice.panels, at(Weights, slice.addresses, {slice.direction}), slice.weights);
    }

    /// Writes `rows` of the result's entry `index`, which is a step or a final state.
    void write(const Slice& slice, int64_t index, Rows rows, const Matrix& from) const {
        const int64_t first = (slice.direction * (steps_ + op_.states()) + index) * batch_ + rows.first;
        output_.finish(slice.addresses, {first, rows.end - rows.first, slice.unit, slice.units}, from, slice.scratch);
    }

    Matrix unitsOf(const Slice& slice, const float* states) const {
        return Matrix::over(states + slice.unit, DataType::Float32, stride_);
    }

    void writeStates(const Slice& slice) const {
        for (int64_t state = 0; state < op_.states(); ++state)
            write(slice, steps_ + state, slice.sequences,
                  unitsOf(slice, state == 0 ? slice.h[steps_ % 2] : slice.memory));
    }

    /// Runs one pass of a step, for each run of sequences that are all within their lengths or all past them.
    void advance(const Slice& slice, int64_t step, int64_t pass) const {
        static constexpr float kZero = 0;
        const int64_t time = op_.runsBackward(slice.direction) ? steps_ - 1 - step : step;
        const auto isRunning = [&](int64_t sequence) {
            return region_.inputs.size() <= Lengths || time < *at<int64_t>(Lengths, slice.addresses, {sequence});
        };
        for (Rows rows{0, slice.sequences.first}; rows.end < slice.sequences.end;) {
            rows = {rows.end, rows.end + 1};
            const bool runs = isRunning(rows.first);
            while (rows.end < slice.sequences.end && isRunning(rows.end) == runs) ++rows.end;
            const int64_t offset = (rows.first - slice.sequences.first) * stride_;
            const GateBlock block{slice.sums,
                                  op_.gates() * stride_,
                                  at(Projected, slice.addresses, {time, rows.first, slice.direction}),
                                  inputs_[Projected].strides[1],
                                  slice.h[step % 2] + offset,
                                  slice.h[1 - step % 2] + offset,
                                  slice.memory + offset,
                                  stride_,
                                  rows.end - rows.first,
                                  hidden_};
            if (runs) compute(slice, block, offset * op_.gates(), pass, step % 2 == 1);
            if (pass + 1 < passes()) continue;
            if (!runs) copyUnits(slice, {block.h, stride_, 1}, block.next, block.rows);
            write(slice, time, rows, runs ? unitsOf(slice, block.next) : Matrix::over(&kZero, DataType::Float32, 0, 0));
        }
    }

    /// Computes the slice's units of a block that has all units. Every other step takes the panels in reverse, and so
    /// starts with the weights that are still in the cache.
    void compute(const Slice& slice, GateBlock block, int64_t sumOffset, int64_t pass, bool isReversed) const {
        using enum Recurrent::Cell;
        const int64_t firstGate = pass == 1 ? 2 : 0;
        const int64_t gates = op_.cell == Gru ? 2 - pass : op_.gates();
        const float* const weights = packed_ ? packed_ + slice.direction * packedCount() : slice.weights;
        const Run depth{0, hidden_};
        const auto multiply = block.rows == 1 ? microkernels_.recurrent->gemv : microkernels_.gemm;
        const int64_t count = std::ssize(slice.panels);
        for (int64_t i = 0; i < count; ++i) {
            const Panel& panel = slice.panels[isReversed ? count - 1 - i : i];
            for (int64_t j = 0; j < gates; ++j) {
                const int64_t gate = firstGate + (isReversed ? gates - 1 - j : j);
                const int64_t column = gate * stride_ + panel.column;
                const float* const x =
                    op_.cell == GruResetLast && gate == 2 ? nullptr : block.x + gate * hidden_ + panel.column;
                const float* const b = weights + packedOffset(panel, gate);
                multiply({pass == 1 ? block.memory : block.h,
                          rowOffsets_.data(),
                          block.rows,
                          &depth,
                          1,
                          b,
                          panel.columns,
                          slice.sums + sumOffset + column,
                          block.sumStride,
                          false,
                          {slice.bias + column, x, block.xStride},
                          b});
            }
        }
        block.sums += sumOffset + slice.unit;
        if (op_.cell == GruResetLast) block.x += 2 * hidden_ + slice.unit;
        block.h += slice.unit;
        block.next += slice.unit;
        block.memory += slice.unit;
        block.units = slice.units;
        microkernels_.recurrent->applyGates(gatingOf(pass), block);
    }

    Gating gatingOf(int64_t pass) const {
        switch (op_.cell) {
            case Recurrent::Cell::Tanh: return Gating::Tanh;
            case Recurrent::Cell::Relu: return Gating::Relu;
            case Recurrent::Cell::Gru: return pass == 0 ? Gating::Reset : Gating::Gru;
            case Recurrent::Cell::GruResetLast: return Gating::GruResetLast;
            default: return Gating::Lstm;
        }
    }

    const Recurrent& op_;
    Output output_;
    std::array<Placed, Lengths + 1> inputs_;
    const float* packed_ = nullptr;
    std::vector<Panel> panels_;
    std::array<int64_t, kMaxRows> rowOffsets_{};

    int64_t steps_ = 0;
    int64_t batch_ = 0;
    int64_t hidden_ = 0;
    int64_t stride_ = 0;  ///< A row of units takes this many floats in the scratch.
    int64_t blocks_ = 1;
    int64_t maxRows_ = 1;
    int64_t slices_ = 1;
    int64_t tasks_ = 1;
    int64_t taskScratch_ = 0;
};

std::unique_ptr<Kernel> createRecurrent(const KernelContext& context) {
    return std::make_unique<RecurrentKernel>(context, std::get<Recurrent>(context.region.op));
}

Refusal declineRecurrent(const Graph& graph, const Node& node) {
    return graph.resultOf(node).type == DataType::Float32 ? std::nullopt : Refusal("another type than float32");
}

}  // namespace

// The row names no type, since the lengths are integers.
const Creator<Create> kRecurrent{Recurrent::kName, std::nullopt, createRecurrent, declineRecurrent};

}  // namespace minnow::impl::cpu
