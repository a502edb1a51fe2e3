#pragma once

#include <filesystem>
#include <map>

#include "core/base/os/mapping.hpp"
#include "core/graph/builder.hpp"

namespace minnow::impl::converter {

/// The files of weights that a model names. They must lie in its folder. If the model is a link, as in a hub's cache,
/// they are also looked for in each folder that the link leads through, and may be links into those.
class ExternalFiles {
public:
    /// `output` is about to be replaced, and so must not be one of them. `builder` hears of each that is opened.
    ExternalFiles(std::filesystem::path model, std::filesystem::path output, GraphBuilder* builder = nullptr)
        : model_(std::move(model)), output_(std::move(output)), builder_(builder) {}

    /// `location` is relative to the model's folder.
    const Bytes& open(const std::string& location);

private:
    std::filesystem::path model_;
    std::filesystem::path output_;
    GraphBuilder* builder_;
    std::map<std::filesystem::path, Bytes> opened_;
};

}  // namespace minnow::impl::converter
