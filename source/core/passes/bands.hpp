// Recognizes causal and banded masks, whether they are constant or computed from Ranges at dynamic sizes. Such a mask
// is a step function of an affine function of its indices, such as column - row.

#pragma once

#include "core/passes/matcher.hpp"

namespace minnow::impl {

/// A formula for a tensor's elements.
struct Band {
    /// The offset at which this layout would put an element is the affine function of its indices.
    Layout affine;
    /// An element is levels[n] if the affine function has reached n of the ascending cuts. Without levels, the element
    /// is that function itself.
    Sizes cuts{};
    std::vector<double> levels{};
};

/// Returns whether a mask of this size has the size `full` whenever it can be broadcast to it.
bool spans(const Dim& size, const Dim& full);

/// This class finds and remembers the Bands of one graph's values.
class Bands {
public:
    const std::optional<Band>& of(const pattern::Match& match, ValueId value, int depth = 0);

private:
    std::optional<Band> derive(const pattern::Match& match, ValueId id, int depth);

    std::map<ValueId, std::optional<Band>> known_;
};

}  // namespace minnow::impl
