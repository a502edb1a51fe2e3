#include "converter/converter.hpp"

#include "converter/onnx/importer.hpp"
#include "core/base/error.hpp"
#include "core/format/model_file.hpp"
#include "io/files.hpp"

namespace minnow::impl::converter {

bool isSourceModel(const std::filesystem::path& path) { return io::hasExtension(path, ".onnx"); }

std::string convert(const std::filesystem::path& path, const Options& options) {
    const Bytes file = Bytes::map(path);
    return about(formatted("cannot convert \"{}\"", path.string()),
                 [&] { return writeModel(onnx::importModel(file, path.parent_path(), options)); });
}

}  // namespace minnow::impl::converter
