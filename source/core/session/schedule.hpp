#pragma once

#include <array>
#include <span>

#include "core/graph/graph.hpp"

namespace minnow::impl {

using StorageId = int32_t;

/// A piece of a backend's memory.
struct Storage {
    enum class Kind : uint8_t {
        Scratch,   ///< Lives from the region that first writes it to the last that reads it.
        Input,     ///< A host tensor that the segment reads. Dense.
        Output,    ///< A host tensor that the segment writes. Dense.
        Constant,  ///< Dense.
    };
    Kind kind;
    DataType type;
    Layout layout;  ///< Of the tensor that it was made for.
    Dim count;      ///< Elements, padding included.
    ValueId value;
    Constant constant{};
    int firstRegion = -1;
    int lastRegion = -1;
};

struct Placed {
    StorageId storage = -1;
    Layout layout;
};

/// The scalar expression that follows a region's anchor. The last step is the result; with no steps, the anchor is.
struct Epilogue {
    struct Argument {
        enum class Kind : uint8_t { Anchor, Step, Operand, Literal };
        Kind kind = Kind::Anchor;
        int index = 0;
        float literal = 0;
    };
    struct Step {
        Function function;
        std::vector<Argument> arguments;
    };
    std::vector<Step> steps;
    std::vector<Placed> operands;  ///< Each is broadcast to the output's shape.
};

/// What one kernel does: output = epilogue(op(inputs)).
///
/// An Elementwise op is the identity of its one input, which is broadcast to the output's shape; the epilogue does
/// the work, and without one it is a copy. The first input of a Conv or Pool is contiguous along its channels, and that
/// of a MatMul along its last axis.
struct Region {
    Op op;
    std::vector<Placed> inputs;
    Placed output;
    /// The output is contiguous along this axis: channels for Conv and Pool, the last for MatMul. -1 at rank 0.
    int64_t innermost = -1;
    Epilogue epilogue{};
    std::vector<NodeId> nodes{};  ///< None for a change of layout.

    /// The inputs, then the epilogue's operands.
    std::vector<const Placed*> reads() const;
    /// `family`, then the epilogue's functions: "conv_add_relu".
    std::string name(std::string_view family) const;
};

/// One segment of a graph, ready for a backend: fused, with every tensor placed, at any size.
struct Schedule {
    std::vector<Storage> storages;
    std::vector<Region> regions;
};

struct SegmentRequest {
    const Graph& graph;
    const Uses& uses;
    std::span<const NodeId> nodes;     ///< Ascending, without shape arithmetic.
    const std::vector<bool>& unfused;  ///< By node: it must have a kernel of its own.
    /// A kernel writes this many elements of the innermost axis at once, so that axis is padded to a multiple.
    int64_t lanes;
    /// Copy what each kernel writes to the host as well. Fusion and layouts stay as they are.
    bool showsAll = false;

    bool contains(NodeId node) const;
    /// The nodes that read the value's elements, and not only its shape.
    std::vector<NodeId> readers(ValueId value) const;
    /// Whether anything outside the segment reads the value's elements.
    bool escapes(ValueId value) const;
};

Schedule makeSchedule(const SegmentRequest& request);

}  // namespace minnow::impl
