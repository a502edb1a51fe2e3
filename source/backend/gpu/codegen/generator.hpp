#pragma once

#include "backend/gpu/codegen/values.hpp"
#include "backend/gpu/memory/allocations.hpp"
#include "backend/gpu/memory/weights.hpp"

namespace minnow::impl::gpu {

/// What the kernels of one segment are generated against.
struct KernelContext {
    const Schedule& schedule;
    const MemoryOptions& options;
    Allocations& allocations;
    Weights& weights;
    Weights::Demand& demand;
    /// Gives a word for the kernels to report a fault in.
    std::function<const Memory*()> faultWord;
};

/// Writes the part of one region's kernel that is not in its file: its sizes, and the accessors through which alone
/// it reaches tensors. They hold the storage, the type, the view, the broadcast, the prologue and the epilogue.
class Generator {
public:
    /// What a binding is: a buffer that stays, or else wherever a storage lives at the time.
    struct Resource {
        const Memory* fixed = nullptr;
        StorageId storage = -1;
    };

    Generator(const Region& region, const KernelContext& context) : region_(region), context_(context) {}

    const Region& region() const { return region_; }
    DataType typeOf(const Input& input) const { return context_.schedule.typeOf(input); }
    /// Whether the output is kept in 16 bits.
    bool storesFp16() const { return context_.allocations[region_.output.storage].type == DataType::Float16; }

    /// Whether a product may take the storage's values in 16 bits.
    bool allowsFp16Operand(StorageId storage) const {
        return context_.options.usesFp16 && context_.schedule.storages[storage].fp16Use != Fp16Use::None;
    }
    /// Whether the load `name` reads 16 bits as they are stored.
    bool readsHalves(std::string_view name) const {
        const auto found = loads_.find(name);
        return found != loads_.end() && found->second.allocation.type == DataType::Float16;
    }

    /// Whether the load `name` is of weights that stay integers. It is then `name_from(coordinates..., word)` of
    /// `name_word(coordinates...)`, so that a kernel can fetch them well before it expands them.
    bool readsQuants(std::string_view name) const { return loads_.contains(formatted("{}_word", name)); }

    /// A dynamic size becomes an argument. A fixed one becomes a macro, size0, size1, ..., which Kernel::compile()
    /// defines.
    std::string text(const Dim& value);
    /// The offset of (c0, c1, ...), as an expression.
    std::string address(const Coordinates& coordinates, const Dim& offset);
    Lanes apply(Function function, DataType result, const std::vector<Lanes>& arguments);

    void define(std::string_view name, const Dim& value) { defineText(name, text(value)); }
    /// For what shapes the kernel, and is always compiled in.
    void define(std::string_view name, std::integral auto value) { defineText(name, formatted("({})", value)); }
    void defineText(std::string_view name, std::string_view text);
    /// `result name(int c0, int c1, ...[, `valueKind` value]) { body }`, which may use the accessors before it.
    void function(std::string_view result, std::string_view name, size_t coordinates, std::string_view body,
                  std::string_view valueKind = "");

    /// `name(coordinates...)`, which gives the prologue of the tensor. Lanes past the end of the last coordinate hold
    /// anything.
    void load(std::string_view name, const Input& input, const Mapping& mapping);
    /// The same for weights, whose axes are taken in `order`. A constant is repacked so, to be read in whole vectors.
    /// With `mix`, a matrix, the axes before the last two become one, whose entries are sums of theirs.
    void loadWeights(std::string_view name, const TensorView& tensor, const Axes& order, const Mapping& mapping,
                     std::span<const float> mix = {});
    /// `name_halves(coordinates...)`, which packs what the load `name` gives there and one vector on into a uvec4. The
    /// last coordinate is a multiple of 8 below `extent`.
    void loadHalves(std::string_view name, size_t coordinates, const Dim& extent);
    /// `name(coordinates..., value)`, which gives the expression with `value` as its anchor. For an operand in the
    /// storage held[i], it takes lane i of `value`.
    void compute(std::string_view name, size_t coordinates, const Expression& expression, const Mapping& mapping,
                 std::span<const StorageId> held = {});
    /// `store_y(coordinates..., value)`, which writes the epilogue of the value, or only its first lane if `isElement`.
    /// Its two steps are `finish_y` and `write_y`.
    void store(const Mapping& mapping, bool isElement = false);
    /// `name(index, word)`, which swaps the word with that element of a dense int32 tensor, atomically.
    void exchange(std::string_view name, const TensorView& tensor);
    /// `reportFault()`, which makes the run fail with this region's name, and `giveUp()`, which has the next backend
    /// run the region instead.
    void faults();
    /// Set in the fault word by `giveUp()`.
    static constexpr uint32_t kGaveUp = 1U << 30;

    /// With the libraries that the definitions and `body` need.
    Source source(std::string_view body) const;
    const std::vector<Resource>& resources() const { return resources_; }
    const std::vector<Dim>& arguments() const { return arguments_; }
    /// What an iteration of the kernel's loops counts as, since a function in a prologue may have a loop of its own.
    int64_t iterationsPerLoad() const { return iterationsPerLoad_; }
    const Sizes& fixedSizes() const { return fixedSizes_; }

private:
    /// A tensor as an accessor sees it.
    struct Access {
        std::string binding;
        Allocation allocation;
        Dim offset;
        Coordinates coordinates;
        bool startsAtPair = false;  ///< Of vectors.
    };

    std::string fixedSize(int64_t size);
    std::string bindingOf(const Resource& resource, bool writes);
    Access bind(const Weights::Place& place, const Layout& layout, const Mapping& mapping);
    Access bind(const TensorView& tensor, const Mapping& mapping, bool writes);
    std::string vectorPlace(const Access& access);
    /// `element`, if it is given, reads the one at the offset `e`.
    void defineLoad(std::string_view name, const Access& access, std::string_view element = "");
    /// Throws Declined for weights of more bytes than one binding reaches.
    void expectBindable(int64_t bytes) const;
    // These two are in quantized_loads.cpp.
    void loadQuantizedElements(std::string_view name, const TensorView& tensor, const Mapping& mapping);
    void loadQuantizedMatrix(std::string_view name, const Constant& constant, const Shape& shape,
                             const Mapping& mapping);
    Lanes evaluate(const Expression& expression, const Lanes& anchor, std::string_view name, const Mapping& mapping,
                   std::string& code, std::span<const StorageId> held = {});

    const Region& region_;
    const KernelContext& context_;
    Source source_;
    std::vector<Resource> resources_;
    std::vector<Dim> arguments_;
    Sizes fixedSizes_;
    int64_t iterationsPerLoad_ = 1;
    std::vector<Function> formulas_;
    std::map<std::string, Access, std::less<>> loads_;
};

}  // namespace minnow::impl::gpu
