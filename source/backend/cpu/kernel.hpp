#pragma once

#include "backend/cpu/microkernels.hpp"
#include "core/base/once_map.hpp"
#include "core/schedule/creator.hpp"

namespace minnow::impl::cpu {

/// Where each storage is in this run, by StorageId.
struct Addresses {
    std::byte* const* bytes;
    /// The first weights that a later kernel reads, which are worth fetching meanwhile. It may be null.
    const float* upcoming = nullptr;

    float* operator[](StorageId storage) const { return reinterpret_cast<float*>(bytes[storage]); }
};

/// Weights in a kernel's own order, by the constant that they came from and a description of that order.
using PackedWeights = OnceMap<std::pair<Constant, std::string>, Tensor>;

/// Some positions of a tensor, counted in row-major order over all of its axes but the innermost.
struct Rows {
    int64_t first = 0;
    int64_t end = 0;

    bool isEmpty() const { return end <= first; }
};

class RowKernel;

/// One region's work, cut into tasks that write apart. A kernel knows nothing of threads.
class Kernel {
public:
    struct Work {
        int64_t tasks;
        int64_t scratch;  ///< The floats that a task needs for itself.
    };

    explicit Kernel(std::string name) : name_(std::move(name)) {}
    virtual ~Kernel() = default;

    /// Null if it cannot run by rows.
    virtual const RowKernel* byRows() const { return nullptr; }

    /// The packed weights that it starts on, or null.
    virtual const float* weights() const { return nullptr; }

    const std::string& name() const { return name_; }

    /// The output is not empty. The tasks should suit `parts` workers.
    virtual Work resize(const Bindings& bindings, int parts) = 0;
    virtual void run(int64_t task, Addresses addresses, float* scratch) const = 0;

private:
    std::string name_;
};

/// A kernel that can also compute any rows of its output, and so can be part of a Chain. Each result of a Reduce is
/// a row.
class RowKernel : public Kernel {
public:
    using Kernel::Kernel;

    const RowKernel* byRows() const override { return this; }
    /// `before` is what the last call with this scratch computed, whose leavings are still there.
    virtual void runRows(Rows rows, Rows before, Addresses addresses, float* scratch) const = 0;
    /// The rows of the first input that these read.
    virtual Rows reach(Rows rows) const { return rows; }
    /// It is best to compute a multiple of this many.
    virtual int64_t grain() const { return 1; }
};

/// What a creator works from.
struct KernelContext {
    const Region& region;
    const Schedule& schedule;
    const Microkernels& microkernels;
    PackedWeights& weights;
    const Bindings& hints;  ///< Lasts only while it creates.
    bool isLowPrecision;

    /// The constant behind an input whose place never changes, else null.
    Constant constantOf(const TensorView& input) const {
        return input.layout.isStatic() ? schedule.storages[input.storage].constant : nullptr;
    }

    const QuantizedWeights* quantizedOf(const TensorView& input) const {
        return schedule.storages[input.storage].quantized();
    }

    /// `count` floats, zeros at first, that pack(from, to) fills once for all sessions. For packed weights, `from` is
    /// null.
    template <class Pack>
    const float* packed(const TensorView& input, std::string_view order, int64_t count, Pack pack) const {
        const Constant constant = constantOf(input);
        const Layout& layout = input.layout;
        const std::string key = formatted("{} {} {} {} {}", microkernels.name, order, toText(layout.shape),
                                          toText(layout.strides), layout.offset.text());
        const Tensor& result = weights.get({constant, key}, [&] {
            Tensor tensor(DataType::Float32, {count});
            pack(constant->data<float>() + layout.offset.number(), tensor.data<float>());
            constant->releasePages();
            return tensor;
        });
        return result.data<float>();
    }
};

using Create = std::unique_ptr<Kernel>(const KernelContext&);

}  // namespace minnow::impl::cpu
