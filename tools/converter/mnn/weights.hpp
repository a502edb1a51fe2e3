// Reads the constants and weights of an MNN model, from the model or from MODEL.weight. It decodes MNN's fp16,
// palette-quantized and sparse encodings of convolution weights.

#pragma once

#include "converter/external_files.hpp"
#include "converter/flatbuffer_reader.hpp"
#include "converter/lowering/composite.hpp"
#include "mnn_generated.h"

namespace minnow::impl::mnn {

using namespace converter;

/// Returns the type in which the graph holds a tensor. MNN holds 64-bit integers and booleans as int32.
DataType toDataType(wire::Type type);

/// This class turns a model's arrays into constants of one graph, whichever encoding and file they are in.
class Weights {
public:
    using External = flatbuffers::Vector<int64_t>;

    /// This holds the state that all graphs of a model share.
    struct Store {
        ExternalFiles files;
        std::string externalName;
        bool areStripped;  ///< If set, missing weights are filled with seeded values.
        uint32_t seed = 0;
    };

    Weights(GraphBuilder& builder, Store& store) : builder_(builder), store_(store) {}

    Var ofBlob(const wire::Blob& blob);
    /// Returns the floats in `own`, or else the external array at `index`. Returns nothing if both are absent.
    std::optional<Var> list(const flatbuffers::Vector<float>* own, const External* external = nullptr, int index = 0);
    /// Returns a convolution's weights with these sizes, of which sizes[0] counts the output channels.
    Var ofConvolution(const wire::Convolution& conv, const Sizes& sizes);
    /// Returns the weights of a convolution on int8 tensors. Its older form has plain int8 values and their scales in
    /// another table.
    Var ofIntegerConvolution(const wire::Convolution& conv, const Sizes& sizes);
    std::optional<Var> biasOf(const wire::Convolution& conv) {
        return list(conv.bias(), conv.external(), conv.encoded() ? 2 : 1);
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
