// Turns ONNX's TensorProto into a Tensor, from raw data, typed lists, external data or the sparse form. The importer
// uses it for initializers and attributes, and `minnow check` for the .pb files of a test data set.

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

/// Converts a TensorProto.DataType number. For a small type it returns the wider type that holds its values.
DataType toDataType(int64_t number);

/// Returns the tensor, which borrows the file's memory if its data is raw or a list of floats, and is aligned.
Tensor toTensor(const TensorProto& proto, WeightFiles& files);
/// Expands a sparse tensor to a dense one, after `builder` has checked that this fits the memory limit.
Tensor toTensor(const SparseTensorProto& proto, WeightFiles& files, const GraphBuilder& builder);

/// Reads a .pb file that holds one TensorProto, as in ONNX's tests. Returns its name, which may be empty, and the
/// tensor.
std::pair<std::string, Tensor> readTensor(const std::filesystem::path& path);

}  // namespace minnow::impl::onnx
