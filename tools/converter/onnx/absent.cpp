// In place of the rest of this folder, in a build without protobuf.
#include "converter/onnx/importer.hpp"
#include "converter/onnx/tensors.hpp"

namespace minnow::impl::onnx {
namespace {

[[noreturn]] void refuse() { unsupported("this build reads no ONNX; run `minnow convert` on a desktop first"); }

}  // namespace

Graph importModel(const Bytes& /*file*/, const std::filesystem::path& /*path*/, const converter::Options& /*options*/) {
    refuse();
}

std::pair<std::string, Tensor> readTensor(const std::filesystem::path& /*path*/) { refuse(); }

}  // namespace minnow::impl::onnx
