#include "converter/converter.hpp"

#include <fstream>

#include "converter/mnn/importer.hpp"
#include "converter/onnx/importer.hpp"
#include "converter/tflite/importer.hpp"
#include "core/format/model_file.hpp"
#include "core/passes/passes.hpp"
#include "io/files.hpp"

namespace minnow::impl::converter {
namespace {

Format formatByName(const std::filesystem::path& path) {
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

void refuseIfForeign(Format format) {
    if (format == Format::Caffe) {
        unsupported(
            "Minnow reads no Caffe models; `caffe2onnx` makes an ONNX file of one, and `mnnconvert -f CAFFE` an MNN "
            "file");
    }
    if (format == Format::TensorFlow) {
        unsupported(
            "Minnow reads no TensorFlow or Keras models; `tf.lite.TFLiteConverter` makes a TFLite file of one, and "
            "`python -m tf2onnx.convert` an ONNX file");
    }
    if (format == Format::Torch) {
        unsupported("Minnow reads no PyTorch or TorchScript models; `torch.onnx.export` makes an ONNX file of one");
    }
}

Graph importAs(Format format, const Bytes& file, const std::filesystem::path& path, const Options& options) {
    expectDownloaded(file);
    if (format != Format::TfLite && (options.exposesState || !options.signature.empty()))
        fail(Fault::InvalidArgument, "only a TFLite model has signatures and variables");
    if (format == Format::Minnow) invalid("it is a .minnow file already");
    if (format == Format::TfLite) return tflite::importModel(file.text(), options);
    if (format == Format::Mnn) return mnn::importModel(file.text(), path, options);
    return onnx::importModel(file, path, options);
}

}  // namespace

Format formatOf(const std::filesystem::path& path) {
    std::string start(8, '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    if (start.starts_with("MINNOW")) return Format::Minnow;
    if (start.ends_with("TFL3")) return Format::TfLite;
    std::error_code ignored;
    return std::filesystem::exists(path / "saved_model.pb", ignored) ? Format::TensorFlow : formatByName(path);
}

bool isModel(const std::filesystem::path& path) {
    return formatByName(path) != Format::Unknown && formatByName(path) < Format::Caffe;
}

Graph importModel(const std::filesystem::path& path, const Options& options) {
    const std::string subject = formatted("cannot convert \"{}\"", path.string());
    const Format format = options.format == Format::Unknown ? formatOf(path) : options.format;
    about(subject, [&] { refuseIfForeign(format); });
    const Bytes file = Bytes::map(path);
    return about(subject, [&] { return simplified(importAs(format, file, path, options)); });
}

}  // namespace minnow::impl::converter
