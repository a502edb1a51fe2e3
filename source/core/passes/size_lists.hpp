// Turns symbolic sizes into values, for the Reshapes and Expands that a pass adds. It uses the graph's own shape
// arithmetic where it can, since each further node costs time at every resize.

#pragma once

#include "core/graph/shapes.hpp"
#include "core/passes/matcher.hpp"

namespace minnow::impl {

/// One of these serves all the matches of one rewrite(). It throws an Error for a size that it finds nowhere.
class SizeLists {
public:
    /// Prepares to build nodes before the match's root. They may read the shapes of `sources`.
    void moveTo(const pattern::Match& match, std::vector<ValueId> sources);

    /// Returns one size as a list, if it is in a list or in a source's shape, or is a product of such sizes.
    std::optional<composite::Var> find(GraphBuilder& builder, const Dim& size);
    /// Returns the sizes as an int64 list.
    composite::Var list(GraphBuilder& builder, const Shape& sizes);
    composite::Var reshape(composite::Var x, Shape shape);

private:
    void note(ValueId id, const Value& value);

    NodeId noted_ = 0;
    std::vector<ValueId> sources_;
    std::unordered_map<std::string, ValueId> lists_;  ///< The key is the text of the elements.
    std::unordered_map<std::string, std::pair<ValueId, int64_t>> elements_;
};

}  // namespace minnow::impl
