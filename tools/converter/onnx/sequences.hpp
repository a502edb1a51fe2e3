#pragma once

#include "converter/lowering/control_flow.hpp"
#include "converter/onnx/item.hpp"

// Sequences whose length only a run tells. Such a sequence is a stack of two tensors: its elements along a new first
// axis, each padded to the largest, and a row of sizes for each. Both can cross an If or a Loop.

namespace minnow::impl::onnx {

/// What all elements of a stack have in common.
struct ElementType {
    DataType type;
    Sizes sizes;  ///< As in Item::elementSizes.

    bool operator==(const ElementType&) const = default;
};

inline Item sequenceOf(Vars elements) { return {Item::Kind::Sequence, std::move(elements)}; }

/// Returns the type of a stack that could hold the elements of any of these sequences, or nothing if they have none.
std::optional<ElementType> commonElementType(const std::vector<Item>& sequences);

/// Returns the sequence of the slices of x along its first axis.
Item stackOfSlices(Var x);
/// Returns the sequence of the runs of x along `axis`, which have these lengths.
Item stackOfRuns(Var x, int64_t axis, Var lengths);
/// Returns any sequence as a stack of this type.
Item toStack(const Item& sequence, const ElementType& type, GraphBuilder& builder);
/// Returns a sequence that is not known to be empty as a stack.
Item toStack(const Item& sequence);
/// Returns a stack of the elements of `first`, then those of `second`, which is not known to be empty.
Item joinedStack(const Item& first, const Item& second);

/// Returns the stack of the elements at a list of positions.
Item elementsAt(const Item& stack, Var positions);
Var elementAt(const Item& stack, Var position);
/// Concatenates the elements along one of their axes, or along a new one.
Var concatElements(const Item& stack, int64_t axis, bool isNewAxis);

/// Takes the carried items, and gives (whether to go on, carried..., tensors to stack...).
using ItemBody = std::function<Items(Subgraph&, const Items&)>;
/// As loop(), for items of any kind. Returns the last carried items, then the stacked tensors.
Items loopOverItems(Var iterations, Var condition, const Items& carried, const ItemBody& body);

/// Thrown from inside an If or a Loop that must be lowered again, with what it has learned of its sequences.
struct LowerAgain {};

}  // namespace minnow::impl::onnx
