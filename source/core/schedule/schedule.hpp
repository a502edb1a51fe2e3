#pragma once

#include <array>
#include <functional>
#include <span>

#include "core/graph/graph.hpp"
#include "core/schedule/expression.hpp"
#include "core/schedule/fp16_use.hpp"
#include "core/tensor/quantized_weights.hpp"

namespace minnow::impl {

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
    Fp16Use fp16Use = Fp16Use::None;
    int firstRegion = -1;
    int lastRegion = -1;
    bool persists = false;  ///< An Input that the segment writes too, and that lasts from run to run.

    const QuantizedWeights* quantized() const { return constant ? constant->quantized() : nullptr; }
    DataType storedType() const { return quantized() ? quantized()->quants->type() : type; }
    /// Whether low precision may keep its floats in 16 bits.
    bool mayBeFp16() const { return kind == Kind::Scratch && fp16Use == Fp16Use::Stored; }
};

/// The op reads the prologue of the tensor. Only an op that takesPrologue() has one.
struct Input : TensorView {
    Expression prologue{};
};

/// The least that one run of a kernel must do.
struct Workload {
    double flops = 0;  ///< Of products alone.
    double bytes = 0;  ///< Each element that it touches, once.
};

/// What one kernel does: output = epilogue(op(prologues(inputs))). The inputs that only give a shape are left out.
///
/// An Elementwise op is the identity of its one input, which is broadcast to the output's shape; the epilogue does
/// the work, and without one it is a copy. The first input of a Conv or Pool is contiguous along its channels, and that
/// of a MatMul along its last axis.
struct Region {
    Op op;
    DataType type;  ///< Of the op's result.
    std::vector<Input> inputs;
    TensorView output;
    /// The output is contiguous along this axis: channels for Conv and Pool, the last for MatMul. -1 at rank 0.
    int64_t innermost = -1;
    Expression epilogue{};
    std::vector<NodeId> nodes{};  ///< The anchor is first. None for a change of layout.

    std::vector<Dim> pads{};  ///< A Pad's.
    bool isAlone = false;     ///< A backend is not to fuse it with other regions.

    /// The inputs, and all operands.
    std::vector<const TensorView*> reads() const;
    /// The prologues' functions, `family`, then the epilogue's: "relu_exp_concat_tanh".
    std::string name(std::string_view family) const;
    /// See Load.
    Dim flops() const;
    double bytes(const Bindings& bindings, const std::function<DataType(StorageId)>& storedType) const;
    Workload load(const Bindings& bindings, const std::function<DataType(StorageId)>& storedType) const {
        return {static_cast<double>(flops().evaluate(bindings)), bytes(bindings, storedType)};
    }
};

/// One segment of a graph, ready for a backend: fused, with every tensor placed, at any size.
struct Schedule {
    std::vector<Storage> storages;
    std::vector<Region> regions;

    /// For a tensor in row-major order, except that `innermost` comes last and is padded to a multiple of `lanes`.
    TensorView add(Storage::Kind kind, const TensorType& tensor, ValueId value, int64_t innermost, int64_t lanes);
    /// Extends the lives of the storages that it touches.
    void append(Region region);
    DataType typeOf(const TensorView& placed) const { return storages[placed.storage].type; }
    /// After its prologue.
    DataType typeOf(const Input& input) const {
        return input.prologue.steps.empty() ? storages[input.storage].type : input.prologue.steps.back().type;
    }
};

/// present = Concat(past, ...), where both are the start of `store`, an input with room to spare along the axis. So the
/// Concat writes only its other parts.
struct KvCache {
    ValueId past;
    ValueId present;
    ValueId store;
    int64_t axis;
};

struct SegmentRequest {
    const Graph& graph;
    const Uses& uses;
    std::span<const NodeId> nodes;        ///< Ascending, without shape arithmetic.
    const std::vector<bool>& unfused;     ///< By node: it must have a kernel of its own.
    const std::vector<Fp16Use>& fp16Use;  ///< By value.
    /// A kernel writes this many elements of the innermost axis at once, so that axis is padded to a multiple.
    int64_t lanes;
    /// Copy what each kernel writes to the host as well. Fusion and layouts stay as they are.
    bool showsAll = false;
    std::span<const KvCache> kvCaches{};

    bool contains(NodeId node) const;
    /// That whose past or present the value is, if any.
    const KvCache* kvCacheOf(ValueId value) const;
    /// The nodes that read the value's elements, and not only its shape.
    std::vector<NodeId> readers(ValueId value) const;
    /// Whether anything outside the segment reads the value's elements.
    bool escapes(ValueId value) const;
};

}  // namespace minnow::impl
