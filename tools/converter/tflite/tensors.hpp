#pragma once

#include <optional>

#include "converter/flat_tables.hpp"
#include "core/graph/builder.hpp"
#include "tflite_generated.h"

// TFLite's tensors in Minnow's types. A complex tensor is one of floats, with a last axis for its real and imaginary
// parts. Integers of 2 bits are widened to 4.

namespace minnow::impl::tflite {

DataType toDataType(wire::Type type);
/// The type in which the graph holds the tensor: its own, but float32 for floats of fewer bits.
DataType computedType(const wire::Tensor& tensor);

inline bool isComplex(const wire::Tensor& tensor) {
    return tensor.type() == wire::Type::COMPLEX64 || tensor.type() == wire::Type::COMPLEX128;
}
/// Whether its integers stand for floats.
bool isQuantized(const wire::Tensor& tensor);

Sizes sizesOf(const wire::Tensor& tensor);
/// The sizes, with -1 for each that is dynamic.
Sizes signatureOf(const wire::Tensor& tensor);

/// Its elements, dense, if the file holds any.
std::optional<Tensor> dataOf(const wire::Tensor& tensor, const wire::Model& root, std::string_view file,
                             const GraphBuilder& builder);

}  // namespace minnow::impl::tflite
