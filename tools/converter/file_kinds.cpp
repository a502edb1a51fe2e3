#include "converter/file_kinds.hpp"

#include <fstream>
#include <optional>
#include <set>

#include "converter/flatbuffer_reader.hpp"
#include "io/files.hpp"
#include "mnn_generated.h"

namespace minnow::impl::converter {
namespace {

namespace fs = std::filesystem;

Format formatByName(const fs::path& path) {
    using enum Format;
    constexpr std::pair<const char*, Format> kExtensions[] = {
        {".minnow", Minnow},  {".onnx", Onnx},     {".tflite", TfLite},    {".mnn", Mnn},       {".caffemodel", Caffe},
        {".prototxt", Caffe}, {".pb", TensorFlow}, {".keras", TensorFlow}, {".h5", TensorFlow}, {".pt", Torch},
        {".pth", Torch},      {".ptl", Torch},     {".torchscript", Torch}};
    for (const auto& [extension, format] : kExtensions) {
        if (io::hasExtension(path, extension)) return format;
    }
    return Unknown;
}

bool isTfLite(std::string_view file) { return file.size() >= 8 && file.substr(4, 4) == "TFL3"; }

// Protobuf's wire format is read here without the full library, which a phone's build lacks and which would copy the
// weights.

/// Reads a protobuf varint and removes it from the start of `bytes`. Returns nothing if it is malformed.
std::optional<uint64_t> takeVarint(std::string_view& bytes) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
        const auto byte = static_cast<uint8_t>(bytes[0]);
        bytes.remove_prefix(1);
        value |= uint64_t{byte & 0x7FU} << shift;
        if (byte < 0x80) return value;
    }
    return std::nullopt;
}

/// Returns whether the file parses as a ModelProto: a sequence of varint and length-delimited fields, among which are
/// the IR version and the graph.
bool isOnnx(std::string_view file) {
    constexpr uint64_t kInteger = 0;
    constexpr uint64_t kBlock = 2;
    std::set<uint64_t> keys;
    while (!file.empty()) {
        const std::optional<uint64_t> key = takeVarint(file);
        const std::optional<uint64_t> value = takeVarint(file);
        if (!key || !value || *key < 8 || (*key % 8 != kInteger && (*key % 8 != kBlock || *value > file.size())))
            return false;
        if (*key % 8 == kBlock) file.remove_prefix(*value);
        keys.insert(*key);
    }
    return keys.contains(1 * 8 + kInteger) && keys.contains(7 * 8 + kBlock);
}

/// Returns the files that the tensors of an ONNX model name as their "location".
std::set<std::string_view> externalLocationsIn(std::string_view model) {
    constexpr std::string_view kEntry = "\x0A\x08location\x12";
    std::set<std::string_view> locations;
    for (size_t at = 0; (at = model.find(kEntry)) != std::string_view::npos;) {
        model.remove_prefix(at + kEntry.size());
        const uint64_t length = takeVarint(model).value_or(0);
        locations.insert(model.substr(0, length));
    }
    return locations;
}

}  // namespace

Format formatOf(const fs::path& path) {
    std::string start(8, '\0');
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored)) std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    if (start.starts_with("MINNOW")) return Format::Minnow;
    if (isTfLite(start)) return Format::TfLite;
    return fs::exists(path / "saved_model.pb", ignored) ? Format::TensorFlow : formatByName(path);
}

bool isModel(const fs::path& path) {
    return formatByName(path) != Format::Unknown && formatByName(path) < Format::Caffe;
}

bool isSourceModel(std::string_view file) {
    const auto* net = verifiedRoot<mnn::wire::Net>(file);
    return (net && lengthOf(net->ops()) > 0) || isTfLite(file) || isOnnx(file);
}

bool holdsExternalWeights(const fs::path& path) {
    for (const char* ending : {".onnx.data", ".onnx_data", ".mnn.weight"}) {
        if (path.string().ends_with(ending)) return true;
    }
    std::error_code ignored;
    const fs::path folder = fs::absolute(path).parent_path();
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
        if (formatByName(entry) != Format::Onnx || !entry.is_regular_file(ignored)) continue;
        if (!std::ifstream(entry.path())) continue;
        const Bytes model = Bytes::map(entry.path());
        for (const std::string_view location : externalLocationsIn(model.text())) {
            if (fs::equivalent(folder / location, path, ignored)) return true;
        }
    }
    return false;
}

}  // namespace minnow::impl::converter
