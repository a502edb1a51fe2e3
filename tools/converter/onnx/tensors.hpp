#pragma once

#include <filesystem>

#include "core/graph/tensor.hpp"

namespace minnow::impl::onnx {

class TensorProto;

/// From ONNX's number for a type.
DataType toDataType(int64_t number);

/// `folder` is the model's, and holds any external data.
Tensor toTensor(const TensorProto& proto, const std::filesystem::path& folder);

/// A .pb file, as ONNX's tests hold them.
Tensor readTensor(const std::filesystem::path& path);

}  // namespace minnow::impl::onnx
