#include "backend/cpu/output.hpp"

#include "core/base/integers.hpp"

namespace minnow::impl::cpu {
namespace {

using Kind = Epilogue::Argument::Kind;

/// The floats that the interpreter works on at a time. A few such pieces fit the first-level cache.
constexpr int64_t kPiece = 2048;

/// Whether the argument is the result of the first `steps` steps.
bool isResultOf(const Epilogue::Argument& argument, int steps) {
    return steps == 0 ? argument.kind == Kind::Anchor : argument.kind == Kind::Step && argument.index == steps - 1;
}

/// Whether a step after `step` reads a value from before it.
bool isBypassed(const Epilogue& epilogue, int step) {
    return std::any_of(epilogue.steps.begin() + step + 1, epilogue.steps.end(), [&](const Epilogue::Step& later) {
        return std::ranges::any_of(later.arguments, [&](const auto& argument) { return isResultOf(argument, step); });
    });
}

}  // namespace

Output::Output(const Site& site, bool hasTail)
    : region_(site.region), microkernels_(site.microkernels), layouts_{region_.output.layout} {
    for (const Placed& operand : region_.epilogue.operands) layouts_.push_back(operand.layout);
    if (hasTail) tail_ = matchTail();
}

Output::TailPlan Output::matchTail() const {
    const Epilogue& epilogue = region_.epilogue;
    TailPlan plan;
    for (; plan.steps < std::ssize(epilogue.steps) && !isBypassed(epilogue, plan.steps); ++plan.steps) {
        const auto& [function, arguments] = epilogue.steps[plan.steps];
        const bool leads = isResultOf(arguments[0], plan.steps);
        if (function == Function::Relu && leads) {
            plan.bounds.low = 0;
        } else if (function == Function::Clip && leads && arguments[1].kind == Kind::Literal &&
                   arguments[2].kind == Kind::Literal && arguments[1].literal <= arguments[2].literal) {
            plan.bounds = {.low = arguments[1].literal, .high = arguments[2].literal};
        } else if (function == Function::Add && plan.residual < 0 && arguments[leads ? 1 : 0].kind == Kind::Operand) {
            const int index = arguments[leads ? 1 : 0].index;
            const Layout& added = epilogue.operands[index].layout;
            if (!added.isContiguousAlong(region_.innermost)) break;
            const Layout rows = added.selected(axesOf(added.rank(), {region_.innermost})).merged();
            const bool isBias = std::ranges::all_of(rows.strides, [](const Dim& stride) { return stride == 0; });
            (isBias && plan.bias < 0 ? plan.bias : plan.residual) = index;
            continue;
        } else {
            break;
        }
        ++plan.steps;  // Nothing follows the clamp.
        break;
    }
    return plan;
}

void Output::placeLayouts(const std::vector<Layout>& layouts, const Bindings& bindings) {
    offsets_.clear();
    for (const Layout& layout : layouts) offsets_.push_back(layout.offset.evaluate(bindings));
    columnStrides_.assign(layouts.size(), 0);
    columns_ = 1;
}

void Output::resize(const Bindings& bindings) {
    placeLayouts(layouts_, bindings);
    const int64_t axis = region_.innermost;
    rows_ = Walk(layouts_, axesOf(layouts_[0].rank(), {axis}), bindings);
    if (axis < 0) return;
    columns_ = layouts_[0].shape[axis].evaluate(bindings);
    for (size_t i = 0; i < layouts_.size(); ++i) columnStrides_[i] = layouts_[i].strides[axis].evaluate(bindings);
}

void Output::resizeFlat(const std::vector<Layout>& layouts, const Axes& order, const Bindings& bindings) {
    placeLayouts(layouts, bindings);
    rows_ = Walk(layouts, order, bindings);
    if (rows_.stride(0) != 1) return;
    columns_ = rows_.stretch();
    for (size_t i = 0; i < layouts.size(); ++i) columnStrides_[i] = rows_.stride(i);
    rows_ = rows_.outer();
}

int64_t Output::scratch() const { return (std::ssize(region_.epilogue.steps) + 3) * kPiece; }

Source Output::source(size_t tensor, const float* storage, const Block& block) const {
    const int64_t offset = offsets_[tensor] + rows_.offset(tensor, block.row) + block.column * columnStrides_[tensor];
    return {storage + offset, rows_.stride(tensor), columnStrides_[tensor]};
}

float* Output::at(Addresses addresses, const Block& block) const {
    return addresses[region_.output.storage] + offsets_[0] + rows_.offset(0, block.row) + block.column;
}

Source Output::operand(Addresses addresses, int index, const Block& block) const {
    return source(index + 1, addresses[region_.epilogue.operands[index].storage], block);
}

Tail Output::tail(Addresses addresses, const Block& block) const {
    Tail tail = tail_.bounds;
    if (tail_.bias >= 0) tail.bias = operand(addresses, tail_.bias, block).data;
    if (tail_.residual >= 0) {
        const Source residual = operand(addresses, tail_.residual, block);
        tail.residual = residual.data;
        tail.residualStride = residual.rowStride;
    }
    return tail;
}

void Output::finish(Addresses addresses, const Block& block, float* scratch) const {
    if (tail_.steps == std::ssize(region_.epilogue.steps)) return;
    finish(addresses, block, {at(addresses, block), rowStride(), 1}, scratch);
}

void Output::finish(Addresses addresses, const Block& block, const Source& anchor, float* scratch) const {
    if (region_.epilogue.steps.empty()) {
        microkernels_.copy({{anchor}, at(addresses, block), rowStride(), block.rows, block.columns});
        return;
    }
    const int64_t width = std::min(block.columns, kPiece);
    const int64_t height = kPiece / width;
    for (int64_t r = 0; r < block.rows; r += height) {
        for (int64_t c = 0; c < block.columns; c += width) {
            Source part = anchor;
            part.data += r * anchor.rowStride + c * anchor.columnStride;
            const Block piece{block.row + r, std::min(height, block.rows - r), block.column + c,
                              std::min(width, block.columns - c)};
            interpret(addresses, piece, part, scratch);
        }
    }
}

// The scratch has a piece for each of a step's three arguments, should it need gathering, and one for each result.
void Output::interpret(Addresses addresses, const Block& piece, const Source& anchor, float* scratch) const {
    const auto& steps = region_.epilogue.steps;
    const auto resultOf = [&](int64_t step) { return scratch + (step + 3) * kPiece; };
    const auto sourceOf = [&](const Epilogue::Argument& argument) -> Source {
        if (isResultOf(argument, tail_.steps)) return anchor;
        if (argument.kind == Kind::Literal) return {&argument.literal};
        if (argument.kind == Kind::Operand) return operand(addresses, argument.index, piece);
        return {resultOf(argument.index), piece.columns, 1};
    };
    for (int64_t i = tail_.steps; i < std::ssize(steps); ++i) {
        MapBlock block{{}, resultOf(i), piece.columns, piece.rows, piece.columns};
        for (size_t j = 0; j < steps[i].arguments.size(); ++j) {
            Source& source = block.arguments[j] = sourceOf(steps[i].arguments[j]);
            if (source.columnStride == 0 || source.columnStride == 1) continue;
            microkernels_.copy({{source}, scratch + j * kPiece, piece.columns, piece.rows, piece.columns});
            source = {scratch + j * kPiece, piece.columns, 1};
        }
        if (i + 1 == std::ssize(steps)) {
            block.y = at(addresses, piece);
            block.yStride = rowStride();
        }
        microkernels_.map(steps[i].function, block);
    }
}

RowBlocks::RowBlocks(int64_t rows, int64_t stretch, int64_t most)
    : stretch_(stretch),
      perStretch_(divideUp(stretch, std::max<int64_t>(most, 1))),
      count_(rows / stretch * perStretch_) {}

int64_t RowBlocks::tallest() const { return divideUp(stretch_, perStretch_); }

Block RowBlocks::operator[](int64_t index) const {
    const int64_t first = partStart(stretch_, perStretch_, index % perStretch_);
    const int64_t end = partStart(stretch_, perStretch_, index % perStretch_ + 1);
    return {index / perStretch_ * stretch_ + first, end - first, 0, 0};
}

}  // namespace minnow::impl::cpu
