#pragma once

#include <filesystem>
#include <optional>

#include "core/graph/graph.hpp"

// What Ultralytics' exporters record of a model's head. It tells apart heads whose shapes are alike.

namespace minnow::impl::converter {

/// Each field is empty if the model does not say.
struct UltralyticsMetadata {
    std::string task{};  ///< Such as "detect" or "pose".
    std::string head{};  ///< The head's class in lower case, such as "v10detect".
    std::optional<int64_t> classes{};
    /// The model suppresses boxes itself, by its training or by an NMS that the export added.
    std::optional<bool> isEndToEnd{};
    /// The metadata follows a TFLite model, whose boxes are mostly shares of the input's size.
    bool isTfLite = false;
};

/// Reads ONNX's metadata_props or MNN's bizCode from the graph, or the archive at the end of the TFLite file `source`.
UltralyticsMetadata readUltralyticsMetadata(const Graph& graph, const std::filesystem::path& source);

}  // namespace minnow::impl::converter
