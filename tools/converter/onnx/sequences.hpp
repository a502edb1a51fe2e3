// ONNX sequences whose length is known only at run time. Such a sequence is a "stack" of two tensors: its elements
// along a new first axis, each padded to the largest, and a row of sizes for each. Both can pass through an If or a
// Loop.

#pragma once

#include "converter/onnx/item.hpp"
#include "core/composite/control_flow.hpp"

namespace minnow::impl::onnx {

/// The data type and the sizes that all elements of a stack have in common.
struct ElementType {
    DataType type;
    Sizes sizes;  ///< These have the meaning of Item::elementSizes.

    bool operator==(const ElementType&) const = default;
};

inline Item sequenceOf(Vars elements) { return {Item::Kind::Sequence, std::move(elements)}; }

/// Returns the type of a stack that could hold the elements of any of these sequences, or nothing if they have none.
std::optional<ElementType> commonElementType(const std::vector<Item>& sequences);

/// Returns the sequence of the slices of x along its first axis.
Item stackOfSlices(Var x);
/// Returns the sequence of the pieces that result from splitting x along `axis` into these lengths.
Item stackOfRuns(Var x, int64_t axis, Var lengths);
/// Converts any sequence, even an empty one, to a stack of this element type.
Item toStack(const Item& sequence, const ElementType& type, GraphBuilder& builder);
/// Converts a sequence to a stack. A sequence that is known to be empty is an error.
Item toStack(const Item& sequence);
/// Returns a stack of the elements of `first`, then those of `second`. `second` must not be known to be empty.
Item joinedStack(const Item& first, const Item& second);

/// Returns the stack of the elements at a list of positions.
Item elementsAt(const Item& stack, Var positions);
Var elementAt(const Item& stack, Var position);
/// Concatenates the elements along one of their axes, or along a new one.
Var concatElements(const Item& stack, int64_t axis, bool isNewAxis);

/// A loop's body. It takes the loop-carried items, and returns (condition, carried items..., scan outputs...).
using ItemBody = std::function<Items(Subgraph&, const Items&)>;
/// Builds a Loop as loop() does, but may carry sequences too. Returns the final carried items, then the stacked scan
/// outputs.
Items loopOverItems(Var iterations, Var condition, const Items& carried, const ItemBody& body);

/// The body of an If or a Loop throws this when it has learned a wider type for a sequence, and must be lowered again.
struct LowerAgain {};

}  // namespace minnow::impl::onnx
