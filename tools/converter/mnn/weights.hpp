#pragma once

#include "converter/external_files.hpp"
#include "converter/flat_tables.hpp"
#include "converter/lowering/composite.hpp"
#include "mnn_generated.h"

namespace minnow::impl::mnn {

using namespace converter;

/// MNN holds 64-bit integers and booleans as int32.
DataType toDataType(wire::Type type);

/// Reads a model's arrays, in whichever form and file they are.
class Weights {
public:
    using External = flatbuffers::Vector<int64_t>;

    /// What the graphs of one model share.
    struct Store {
        ExternalFiles files;
        std::string externalName;
        bool areStripped;  ///< Those that are missing are filled with seeded values.
        uint32_t seed = 0;
    };

    Weights(GraphBuilder& builder, Store& store) : builder_(builder), store_(store) {}

    Var ofBlob(const wire::Blob& blob);
    /// A list from the table, or else the array at `index` among its external ones. Nothing if there is neither.
    std::optional<Var> list(const flatbuffers::Vector<float>* own, const External* external = nullptr, int index = 0);
    /// A convolution's, which has a scale for each of `sizes[0]` if it is quantized.
    Var ofConvolution(const wire::Convolution& conv, const Sizes& sizes);
    /// The same for one on int8 tensors. Its older form has whole codes, and their scales, in another table.
    Var ofIntegerConvolution(const wire::Convolution& conv, const Sizes& sizes);
    std::optional<Var> biasOf(const wire::Convolution& conv) {
        return list(conv.bias(), conv.external(), conv.coded() ? 2 : 1);
    }
    bool areStripped() const { return store_.areStripped; }

private:
    std::string_view bytes(std::string_view own, const External* external, int index);
    Var constant(Tensor tensor) { return {builder_, builder_.constant(std::move(tensor))}; }
    Var seeded(DataType type, const Sizes& sizes);

    GraphBuilder& builder_;
    Store& store_;
};

}  // namespace minnow::impl::mnn
