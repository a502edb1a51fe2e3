#pragma once

#include <filesystem>

#include "converter/external_files.hpp"
#include "core/graph/tensor.hpp"

namespace minnow::impl::onnx {

class TensorProto;

/// From ONNX's number for a type.
DataType toDataType(int64_t number);

Tensor toTensor(const TensorProto& proto, converter::ExternalFiles& files);

/// A .pb file, as ONNX's tests hold them.
Tensor readTensor(const std::filesystem::path& path);

}  // namespace minnow::impl::onnx
