#include "converter/onnx/sequences.hpp"

#include <algorithm>
#include <utility>

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::onnx {
namespace {

Item stackOf(Var elements, Var sizes, Sizes elementSizes) {
    Item stack(Item::Kind::Stack, {elements, sizes});
    stack.elementSizes = std::move(elementSizes);
    return stack;
}

Sizes fixedSizes(std::span<const Dim> shape, int64_t otherwise) {
    Sizes sizes;
    for (const Dim& size : shape) sizes.push_back(size.isNumber() ? size.number() : otherwise);
    return sizes;
}

Axes raggedAxes(const Sizes& elementSizes) {
    Axes axes = axesOf(elementSizes.size());
    std::erase_if(axes, [&](int64_t axis) { return elementSizes[axis] != Item::kRagged; });
    return axes;
}

/// Concatenates stacks whose elements fit `type`. Each ragged axis is first padded to its largest size.
Item concatStacks(const std::vector<Item>& stacks, const ElementType& type) {
    Vars elements;
    Vars sizes;
    for (const Item& stack : stacks) {
        elements.push_back(stack.parts[0]);
        sizes.push_back(stack.parts[1]);
    }
    for (const int64_t axis : raggedAxes(type.sizes)) {
        Var maxSize = elements[0].size(1 + axis);
        for (const Var& x : elements) maxSize = maximum(maxSize, x.size(1 + axis));
        for (Var& x : elements) x = fitAxis(x, 1 + axis, maxSize);
    }
    return stackOf(concat(elements), concat(sizes), type.sizes);
}

/// Crops the padding off an axis on which all elements must have one size.
Var cropEvenly(Var elements, int64_t axis, Var sizes) {
    const Var maxSize = maximum(largest(sizes, {0}), 0);
    const Var checked = branch(
        maxSize <= least(sizes, {0}), [&](Subgraph& graph) { return Vars{graph(maxSize)}; },
        [&](Subgraph& /*graph*/) -> Vars { invalid("the elements of the sequence differ on axis {}", axis); })[0];
    return slice(elements, 1 + axis, maxSize.integer(0), checked);
}

}  // namespace

std::optional<ElementType> commonElementType(const std::vector<Item>& sequences) {
    std::optional<ElementType> common;
    const auto admit = [&](DataType type, const Sizes& sizes) {
        if (!common) common = {type, sizes};
        if (type != common->type) invalid("a sequence holds both {} and {}", nameOf(common->type), nameOf(type));
        if (sizes.size() != common->sizes.size())
            unsupported("the elements of a sequence must have one rank, where only a run tells its length or position");
        for (size_t axis = 0; axis < sizes.size(); ++axis) {
            if (sizes[axis] < 0 || sizes[axis] != common->sizes[axis]) common->sizes[axis] = Item::kRagged;
        }
    };
    for (const Item& sequence : sequences) {
        if (sequence.kind == Item::Kind::Stack) {
            admit(sequence.parts[0].type(), sequence.elementSizes);
            continue;
        }
        for (const Var& x : sequence.sequence()) admit(x.type(), fixedSizes(x.shape(), Item::kRagged));
    }
    return common;
}

Item stackOfSlices(Var x) {
    const Shape shape = x.shape();
    const Var sizes = expand(x.sizes(1, x.rank()), {x.size(0), x.integers({x.rank() - 1})});
    return stackOf(x, sizes, fixedSizes(std::span(shape).subspan(1), Item::kUniform));
}

Item stackOfRuns(Var x, int64_t axis, Var lengths) {
    axis = x.axis(axis);
    const Var starts = unsqueeze(add(Scan{0, false, true}, {lengths}), {1});
    const Var steps = iota(maximum(largest(lengths, {0}), 0));
    const Var counts = unsqueeze(lengths, {1});
    Item stack = stackOfSlices(moveAxis(gather(x, axis, {select(steps < counts, starts + steps, 0)}), axis, 0));
    stack.parts[1] = select(equal(x.integers(axesOf(x.rank())), x.integer(axis)), counts, stack.parts[1]);
    stack.elementSizes[axis] = Item::kRagged;
    return stack;
}

Item toStack(const Item& sequence, const ElementType& type, GraphBuilder& builder) {
    if (sequence.kind == Item::Kind::Stack) return stackOf(sequence.parts[0], sequence.parts[1], type.sizes);
    std::vector<Item> singles;
    for (const Var& x : sequence.sequence()) singles.push_back(stackOfSlices(unsqueeze(x, {0})));
    if (singles.empty()) {
        Sizes sizes{0};
        for (const int64_t size : type.sizes) sizes.push_back(std::max<int64_t>(size, 0));
        singles.push_back(stackOfSlices({builder, builder.constant(Tensor(type.type, sizes))}));
    }
    return concatStacks(singles, type);
}

Item toStack(const Item& sequence) {
    if (sequence.kind == Item::Kind::Stack) return sequence;
    const Vars& elements = sequence.sequence();
    if (elements.empty()) invalid("the sequence is empty");
    if (std::ranges::count(elements, elements[0].shape(), &Var::shape) == std::ssize(elements))
        return stackOfSlices(stack(elements, 0));
    return toStack(sequence, *commonElementType({sequence}), elements[0].builder());
}

Item joinedStack(const Item& first, const Item& second) {
    const std::optional<ElementType> type = commonElementType({first, second});
    return first.parts.empty() ? toStack(second) : concatStacks({toStack(first), toStack(second)}, *type);
}

Item elementsAt(const Item& stack, Var positions) {
    return stackOf(gather(stack.parts[0], 0, {positions}), gather(stack.parts[1], 0, {positions}), stack.elementSizes);
}

Var elementAt(const Item& stack, Var position) {
    const Vars picked = elementsAt(stack, toScalar(position)).parts;
    Var x = picked[0];
    for (const int64_t axis : raggedAxes(stack.elementSizes)) x = slice(x, axis, x.integer(0), at(picked[1], axis));
    return x;
}

Var concatElements(const Item& stack, int64_t axis, bool isNewAxis) {
    Var elements = stack.parts[0];
    axis = elements.axis(axis, isNewAxis ? 0 : -1);
    for (const int64_t other : raggedAxes(stack.elementSizes)) {
        if (isNewAxis || other != axis) elements = cropEvenly(elements, other, pick(stack.parts[1], 1, other));
    }
    if (isNewAxis) return moveAxis(elements, 0, axis);
    const Var padded = mergeAxes(moveAxis(elements, 0, axis), axis, axis + 2);
    if (stack.elementSizes[axis] != Item::kRagged) return padded;
    const Var isFilled = iota(elements.size(1 + axis)) < slice(stack.parts[1], 1, axis, axis + 1);
    return gather(padded, axis, {toList(add(NonZero{}, {toList(isFilled)}))});
}

// An empty sequence has no element type at first. The body is lowered again whenever it widens a sequence's type.
Items loopOverItems(Var iterations, Var condition, const Items& carried, const ItemBody& body) {
    std::vector<std::optional<ElementType>> types;
    for (const Item& item : carried) types.push_back(item.isSequence() ? commonElementType({item}) : std::nullopt);
    for (;;) {
        Items first = carried;
        for (size_t i = 0; i < first.size(); ++i) {
            if (types[i]) first[i] = toStack(first[i], *types[i], iterations.builder());
        }
        const auto iterate = [&](Subgraph& graph) {
            size_t input = 0;
            Items next = body(graph, first.withParts([&] { return graph.input(++input); }));
            for (size_t i = 0; i < first.size(); ++i) {
                Item& item = next[1 + i];
                if (item.isSequence() ? !first[i].isSequence() : item.kind != first[i].kind)
                    unsupported("what it carries at position {} changes its kind, so it needs a fixed length", i);
                if (!item.isSequence()) continue;
                const std::optional<ElementType> wider = commonElementType({first[i], item});
                if (std::exchange(types[i], wider) != wider) throw LowerAgain{};
                if (types[i]) item = toStack(item, *types[i], graph.builder());
            }
            return next.parts();
        };
        try {
            const Vars results = loop(iterations, condition, first.parts(), {}, iterate);
            auto next = results.begin();
            Items last = first.withParts([&] { return *next++; });
            last.insert(last.end(), next, results.end());
            return last;
        } catch (const LowerAgain&) {  // NOLINT(bugprone-empty-catch): the next round has the wider type
        }
    }
}

}  // namespace minnow::impl::onnx
