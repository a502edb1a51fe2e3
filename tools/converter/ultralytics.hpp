// Reads the metadata that Ultralytics' exporters store in a YOLO model. `convert --detect yolo` uses it to tell apart
// heads whose output shapes are alike.

#pragma once

#include <filesystem>
#include <optional>

#include "core/graph/graph.hpp"

namespace minnow::impl::converter {

/// A field is empty if the model's metadata does not have it.
struct UltralyticsMetadata {
    std::string task{};  ///< The task is a word such as "detect" or "pose".
    std::string head{};  ///< This is the head's class name in lower case, such as "v10detect".
    std::optional<int64_t> classes{};
    /// An end-to-end model needs no NMS after it, because it was trained so or because the export added one.
    std::optional<bool> isEndToEnd{};
    /// This is set if the metadata was appended to a TFLite model, whose boxes are usually normalized to [0, 1].
    bool isTfLite = false;
};

/// Reads ONNX's metadata_props or MNN's bizCode from the graph, or the archive at the end of the TFLite file `source`.
UltralyticsMetadata readUltralyticsMetadata(const Graph& graph, const std::filesystem::path& source);

}  // namespace minnow::impl::converter
