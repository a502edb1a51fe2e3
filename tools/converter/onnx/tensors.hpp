#pragma once

#include <filesystem>

#include "converter/external_files.hpp"
#include "converter/onnx/proto.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl::onnx {

/// The files that a model's weights lie in.
struct WeightFiles {
    Bytes model;
    converter::ExternalFiles external;
};

/// From ONNX's number for a type. For a small type it is the one that holds it.
DataType toDataType(int64_t number);

Tensor toTensor(const TensorProto& proto, WeightFiles& files);
/// Returns the dense tensor. `builder` judges whether there is room for it.
Tensor toTensor(const SparseTensorProto& proto, WeightFiles& files, const GraphBuilder& builder);

/// Reads a .pb file, as ONNX's tests hold them. Returns the tensor with its name, which may be empty.
std::pair<std::string, Tensor> readTensor(const std::filesystem::path& path);

}  // namespace minnow::impl::onnx
