// Labels the axes of tensors as Einsum does, and follows the labels through views. A Reshape only regroups labels, and
// cuts one in two where it must, so a pass sees that [batch * heads, ...] and [batch, ..., heads * depth] share
// `heads`.

#pragma once

#include "core/passes/size_lists.hpp"

namespace minnow::impl {

/// A label, with the size that it has in one tensor. A dynamic size may differ between tensors that are broadcast.
struct Label {
    int id = 0;
    Dim size;

    bool operator==(const Label& other) const { return id == other.id; }
};

/// Labels in row-major order. An axis of size 1 has none.
using Labels = std::vector<Label>;

Dim sizeOf(const Labels& labels);
Labels flattened(const std::vector<Labels>& axes);

struct Labeled {
    ValueId value = 0;
    Labels labels;
};

/// A search follows at most this many nodes in a row, which keeps a pass linear.
constexpr int kMaxLabeledSteps = 32;

/// This class holds the labels of one match. A function returns nothing where the labels do not fit the sizes.
class AxisLabels {
public:
    explicit AxisLabels(const pattern::Match& match) : match_(&match) {}

    /// Returns a new label. If it `isExact`, its sizes must be equal in all tensors, as along a MatMul's inner axis.
    Labels add(const Dim& size, bool isExact = false);
    /// Returns the labels with each that has been cut replaced by its parts.
    Labels refined(const Labels& labels) const;
    bool has(const Labeled& x, const Label& label) const;
    /// Returns the product of the sizes that the labels were added with.
    Dim ownSizeOf(const Labels& labels) const;

    /// Returns the labels of each axis.
    std::optional<std::vector<Labels>> axesOf(const Labeled& x) { return fitted(x.labels, shapeOf(x.value)); }
    /// Labels a value that is broadcast to these axes.
    std::optional<Labeled> operand(const std::vector<Labels>& axes, ValueId value);
    /// Labels the first input of the node that computes x, if that node only moves or repeats elements.
    std::optional<Labeled> before(const Labeled& x);
    /// Labels the result of a Reshape or Transpose of x.
    std::optional<Labeled> after(const Labeled& x, const Node& view);

    /// Builds a view of x, which has `labels`, with these axes. It repeats x along the labels that x lacks, except on
    /// an axis that broadcasting can fill, if it `broadcasts`.
    composite::Var arrange(SizeLists& sizes, composite::Var x, const Labels& labels, const std::vector<Labels>& axes,
                           bool broadcasts = false) const;

private:
    struct Entry {
        Shape sizes;  ///< These are the label's own size, and then those that it has in other tensors.
        bool isExact = false;
        Labels parts{};
    };

    const Shape& shapeOf(ValueId value) const { return match_->graph().values[value].shape; }
    std::optional<std::vector<Labels>> fitted(const Labels& labels, const Shape& shape);
    Label resized(const Label& label, const Dim& size);
    std::optional<Labeled> reshaped(const Labeled& x, ValueId other);
    std::optional<Labeled> beforeRepeat(const Labeled& x, const Node& node);

    const pattern::Match* match_;
    std::vector<Entry> entries_;
};

}  // namespace minnow::impl
