// Reads the metadata that Ultralytics' exporters store in a YOLO model. `convert --detect yolo` uses it to tell apart
// heads whose output shapes are alike.

#include <cctype>
#include <nlohmann/json.hpp>

#include "converter/file_kinds.hpp"
#include "converter/yolo.hpp"
#include "core/base/os/mapping.hpp"
#include "io/zip.hpp"

namespace minnow::impl::converter {
namespace {

using Json = nlohmann::json;

/// Parses JSON or a Python literal, since the exporters write both. Each string, number or other word becomes a string
/// of its letters and digits in lower case. Text that is neither gives an empty value.
Json parseLiteral(std::string_view text) {
    constexpr std::string_view kPunctuation = "{}[](),: \t\r\n";
    std::string json;
    for (size_t i = 0; i < text.size(); ++i) {
        if (kPunctuation.find(text[i]) != std::string_view::npos) {
            json += text[i] == '(' ? '[' : text[i] == ')' ? ']' : text[i];
            continue;
        }
        const bool isQuoted = text[i] == '"' || text[i] == '\'';
        const std::string_view ends = isQuoted ? text.substr(i++, 1) : kPunctuation;
        json += '"';
        for (; i < text.size() && ends.find(text[i]) == std::string_view::npos; i += text[i] == '\\' ? 2 : 1) {
            const auto letter = static_cast<unsigned char>(text[i]);
            if (std::isalnum(letter) != 0 || letter == '_') json += static_cast<char>(std::tolower(letter));
        }
        json += '"';
        if (!isQuoted) --i;
    }
    return Json::parse(json, nullptr, false);
}

/// Returns the string under `key`, or an empty string.
std::string wordAt(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

/// Returns the metadata in the zip archive that follows a TFLite model, or an empty string. Older exporters give the
/// archive's only member another name.
std::string appendedMetadata(const std::filesystem::path& source) {
    constexpr size_t kEndRecordBytes = 22;
    constexpr size_t kMaxBytes = 1 << 24;
    const Bytes file = Bytes::map(source);
    if (formatOf(source) != Format::TfLite || file.size < kEndRecordBytes ||
        !file.text().substr(file.size - kEndRecordBytes).starts_with("PK\5\6"))
        return "";
    for (const std::string& member : io::listZip(source)) {
        if (member == "metadata.json" || member.ends_with("meta.txt")) return io::readZip(source, member, kMaxBytes);
    }
    return "";
}

}  // namespace

UltralyticsMetadata readUltralyticsMetadata(const Graph& graph, const std::filesystem::path& source) {
    Json fields = parseLiteral(about("the model's metadata", [&] { return appendedMetadata(source); }));
    const bool isTfLite = fields.contains("names") && fields.contains("stride");
    if (!fields.is_object() && graph.metadata.contains("bizCode")) fields = parseLiteral(graph.metadata.at("bizCode"));
    if (!fields.is_object()) fields = Json::object();
    for (const char* key : {"task", "head", "names", "end2end", "args", "kpt_shape"}) {
        if (graph.metadata.contains(key)) fields[key] = parseLiteral(graph.metadata.at(key));
    }

    UltralyticsMetadata metadata{.task = wordAt(fields, "task"), .head = wordAt(fields, "head"), .isTfLite = isTfLite};
    if (const Json& names = fields["names"]; names.is_structured() && !names.empty())
        metadata.classes = std::ssize(names);
    if (wordAt(fields, "end2end") == "true" || wordAt(fields["args"], "nms") == "true") {
        metadata.isEndToEnd = true;
    } else if (wordAt(fields, "end2end") == "false" || (metadata.classes && metadata.task.empty())) {
        metadata.isEndToEnd = false;  // YOLOv5's metadata has class names, but no task.
    }
    if (metadata.task.empty() && fields["kpt_shape"].is_array()) metadata.task = "pose";
    return metadata;
}

}  // namespace minnow::impl::converter
