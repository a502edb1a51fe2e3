// Opens the files of external weights that a model refers to: ONNX's external data, and MNN's MODEL.weight. A model is
// untrusted input, so its references must not lead out of its folder.

#pragma once

#include <filesystem>
#include <map>

#include "core/base/os/mapping.hpp"
#include "core/graph/builder.hpp"

namespace minnow::impl::converter {

/// Maps a model's weight files, which must lie in its folder. If the model is a symbolic link, as in a model hub's
/// cache, they are also looked for in each folder that the link leads through, and may be links into those folders.
class ExternalFiles {
public:
    /// `output` is the file that the conversion will replace, so it must not be a weight file. The size of each file
    /// that is opened is reported to `builder`, for its limits.
    ExternalFiles(std::filesystem::path model, std::filesystem::path output, GraphBuilder* builder = nullptr)
        : model_(std::move(model)), output_(std::move(output)), builder_(builder) {}

    /// Returns the mapped contents of the file at `location`, which is relative to the model's folder.
    const Bytes& open(const std::string& location);

private:
    std::filesystem::path model_;
    std::filesystem::path output_;
    GraphBuilder* builder_;
    std::map<std::filesystem::path, Bytes> opened_;
};

}  // namespace minnow::impl::converter
