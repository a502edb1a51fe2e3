#pragma once

#include <optional>

#include "converter/flat_tables.hpp"
#include "core/graph/builder.hpp"
#include "tflite_generated.h"

namespace minnow::impl::tflite {

DataType toDataType(wire::Type type);

/// Whether its integers stand for floats.
bool isQuantized(const wire::Tensor& tensor);

/// Its elements, dense, if the file holds any.
std::optional<Tensor> dataOf(const wire::Tensor& tensor, const wire::Model& root, std::string_view file,
                             const GraphBuilder& builder);

}  // namespace minnow::impl::tflite
