#pragma once

#include "converter/external_files.hpp"
#include "converter/flat_tables.hpp"
#include "converter/var.hpp"
#include "mnn_generated.h"

namespace minnow::impl::mnn {

using namespace converter;

/// MNN holds 64-bit integers and booleans as int32.
DataType toDataType(wire::Type type);

/// Reads a model's arrays, in whichever form and file they are.
class Weights {
public:
    using External = flatbuffers::Vector<int64_t>;

    /// `areStripped` has those that are missing filled with seeded values.
    Weights(GraphBuilder& builder, const std::filesystem::path& model, const std::filesystem::path& output,
            bool areStripped)
        : builder_(builder),
          externalName_(model.filename().string() + ".weight"),
          files_(model, output, &builder),
          areStripped_(areStripped) {}

    Var ofBlob(const wire::Blob& blob);
    /// A list from the table, or else the array at `index` among its external ones. Nothing if there is neither.
    std::optional<Var> list(const flatbuffers::Vector<float>* own, const External* external = nullptr, int index = 0);
    /// A convolution's, which has a scale for each of `sizes[0]` if it is quantized.
    Var ofConvolution(const wire::Convolution& conv, const Sizes& sizes);
    std::optional<Var> biasOf(const wire::Convolution& conv) {
        return list(conv.bias(), conv.external(), conv.coded() ? 2 : 1);
    }
    bool areStripped() const { return areStripped_; }

private:
    std::string_view bytes(std::string_view own, const External* external, int index);
    Var constant(Tensor tensor) { return {builder_, builder_.constant(std::move(tensor))}; }
    Var seeded(DataType type, const Sizes& sizes);

    GraphBuilder& builder_;
    std::string externalName_;
    ExternalFiles files_;
    bool areStripped_;
    uint32_t seed_ = 0;
};

}  // namespace minnow::impl::mnn
