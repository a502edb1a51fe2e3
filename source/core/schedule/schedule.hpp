// The Schedule is what core hands a backend for one segment: its storages, and its regions, each of which is one fused
// kernel. Sizes and strides stay symbolic, so it holds at every input shape. scheduler.cpp makes it.

#pragma once

#include <array>
#include <functional>

#include "core/graph/graph.hpp"
#include "core/schedule/expression.hpp"
#include "core/tensor/quantized_weights.hpp"

namespace minnow::impl {

/// Says how far low precision may use fp16 for a value.
enum class Fp16Use : uint8_t {
    /// The value stays in fp32, since it needs the range. This holds for sums, tables, and what follows from a square
    /// or from a constant beyond fp16.
    None,
    /// A GEMM may convert the value to fp16 as an operand, but it is stored in fp32: it leads pointwise to a square, a
    /// power, a logarithm or an index.
    AsOperand,
    Stored,  ///< The value may be stored in fp16, as most activations may.
};

/// Returns the Fp16Use of each value, indexed by ValueId. fp16_use.cpp has the analysis.
std::vector<Fp16Use> fp16UseOfValues(const Graph& graph);

/// A buffer that a backend must provide. TensorViews refer to it by its StorageId.
struct Storage {
    enum class Kind : uint8_t {
        Scratch,   ///< It lives from the region that first writes it to the last that reads it.
        Input,     ///< It is a dense host tensor that the segment reads.
        Output,    ///< It is a dense host tensor that the segment writes.
        Constant,  ///< It is a dense constant of the graph.
    };
    Kind kind;
    DataType type;
    Layout layout;  ///< This is the layout of the tensor that the storage was made for.
    Dim count;      ///< It counts the elements, padding included.
    ValueId value;
    Constant constant{};
    Fp16Use fp16Use = Fp16Use::None;
    int firstRegion = -1;
    int lastRegion = -1;
    /// It marks an Input that the segment also writes and that lasts from run to run: a KV cache.
    bool persists = false;

    const QuantizedWeights* quantized() const { return constant ? constant->quantized() : nullptr; }
    DataType storedType() const { return quantized() ? quantized()->quants->type() : type; }
    /// Returns whether low precision may store its floats in fp16.
    bool mayBeFp16() const { return kind == Kind::Scratch && fp16Use == Fp16Use::Stored; }
};

/// An input of a region. The op reads the result of the prologue on the tensor. Only an op that takesPrologue() has
/// one.
struct Input : TensorView {
    Expression prologue{};
};

/// The minimum work of one run of a kernel, for profiles and roofline estimates.
struct Workload {
    double flops = 0;  ///< Only Conv, MatMul, Recurrent and Attention count, the last as if it saw all keys.
    double bytes = 0;  ///< Each element that the kernel touches counts once.

    /// Returns a rough time for one core of a CPU.
    double cycles() const { return flops / 32 + bytes / 16; }
};

/// A region is the work of one kernel: output = epilogue(op(prologues(inputs))). Inputs that only give a shape are left
/// out.
///
/// An Elementwise op is the identity of its one input, which is broadcast to the output's shape; the epilogue does
/// the work, and without one it is a copy. The first input of a Conv or Pool is contiguous along its channels, and that
/// of a MatMul, Rope or Recurrent along its last axis, as are an Attention's q, k and v.
struct Region {
    Op op;
    DataType type;  ///< This is the type of the op's result, before the epilogue.
    std::vector<Input> inputs;
    TensorView output;
    /// The output is contiguous along this axis: the channels for Conv and Pool, the last for MatMul. It is -1 at rank
    /// 0.
    int64_t innermost = -1;
    Expression epilogue{};
    std::vector<NodeId> nodes{};  ///< The anchor is the first node. A change of layout has none.

    std::vector<Dim> pads{};  ///< Only a Pad has these amounts.
    bool isAlone = false;     ///< If set, a backend must not fuse this region with others.

    /// Returns the inputs, and the operands of the prologues and the epilogue.
    std::vector<const TensorView*> reads() const;
    /// Returns the kernel's name: the prologues' functions, `family`, then the epilogue's, as in
    /// "relu_exp_concat_tanh".
    std::string name(std::string_view family) const;
    /// flops() and bytes() give the two members of a Workload.
    Dim flops() const;
    double bytes(const Bindings& bindings, const std::function<DataType(StorageId)>& storedType) const;
    Workload load(const Bindings& bindings, const std::function<DataType(StorageId)>& storedType) const {
        return {static_cast<double>(flops().evaluate(bindings)), bytes(bindings, storedType)};
    }
};

/// One segment of a graph, ready for a backend: it is fused, each tensor has its storage and layout, and it holds at
/// any size.
struct Schedule {
    std::vector<Storage> storages;
    std::vector<Region> regions;

    /// Adds a storage for a tensor in row-major order, except that `innermost` comes last and is padded to a multiple
    /// of `lanes`.
    TensorView add(Storage::Kind kind, const TensorType& tensor, ValueId value, int64_t innermost, int64_t lanes);
    /// Appends a region, and extends the lifetimes of the storages that it touches.
    void append(Region region);
    DataType typeOf(const TensorView& view) const { return storages[view.storage].type; }
    /// Returns the type of an input after its prologue.
    DataType typeOf(const Input& input) const {
        return input.prologue.steps.empty() ? storages[input.storage].type : input.prologue.steps.back().type;
    }
};

/// A KV cache, or any other state that grows in place: present = Concat(past, ...). Both are views of the start of
/// `buffer`, an input with spare capacity along the axis, so the Concat writes only its other parts. Or else
/// present = Scatter(past, ...), perhaps after a Reshape and a Pad, and the Scatter writes only its updates.
struct KvCache {
    /// This `present` marks state that is only read, as cross-attention reads its keys. The past is then its own
    /// buffer.
    static constexpr ValueId kKept = -1;

    ValueId past;
    ValueId present;
    ValueId buffer;
    int64_t axis;
    std::vector<ValueId> between{};  ///< The results of that Reshape and Pad are views of the buffer too.
};

struct SegmentRequest {
    const Graph& graph;
    const Uses& uses;
    std::span<const NodeId> nodes;        ///< The nodes ascend, and exclude shape arithmetic.
    const std::vector<bool>& unfused;     ///< It says for each node whether it must have a kernel of its own.
    const std::vector<Fp16Use>& fp16Use;  ///< It is indexed by ValueId.
    /// A kernel writes this many elements of the innermost axis at once, so that axis is padded to a multiple.
    int64_t lanes;
    /// If set, each kernel's result is also copied to the host, for an Observer. Fusion and layouts stay as they are.
    bool isObserved = false;
    std::span<const KvCache> kvCaches{};

    bool contains(NodeId node) const;
    /// Returns the KV cache of whose buffer this value is a view, or null.
    const KvCache* kvCacheOf(ValueId value) const;
    /// Returns the nodes that read the value's elements, and not only its shape.
    std::vector<NodeId> readers(ValueId value) const;
    /// Returns whether anything outside the segment reads the value's elements.
    bool escapes(ValueId value) const;
};

/// Compiles one segment: fuses its nodes, chooses layouts and inserts copies. scheduler.cpp defines it.
Schedule makeSchedule(const SegmentRequest& request);

}  // namespace minnow::impl
