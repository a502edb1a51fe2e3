#include "converter/onnx/tensors.hpp"

#include <charconv>
#include <map>

#include "converter/raw_data.hpp"
#include "core/format/bytes.hpp"
#include "onnx.pb.h"

namespace minnow::impl::onnx {
namespace {

using namespace converter;

/// A typed list holds one element, or for 4-bit types one byte, in the low bits of each entry.
template <class Entry>
Tensor fromList(DataType type, const Sizes& sizes, const google::protobuf::RepeatedField<Entry>& list) {
    const size_t width = std::min<size_t>(bytesFor(type, 1), sizeof(Entry));
    std::string bytes;
    for (const Entry& entry : list) bytes.append(reinterpret_cast<const char*>(&entry), width);
    return fromBytes(type, sizes, bytes);
}

Tensor fromFile(DataType type, const Sizes& sizes, const TensorProto& proto, ExternalFiles& files) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    const Bytes& file = files.open(entries["location"]);
    const std::string& text = entries["offset"];
    size_t offset = 0;
    if (!text.empty() && std::from_chars(text.data(), text.data() + text.size(), offset).ec != std::errc()) {
        invalid("its offset, \"{}\", is no number", text);
    }
    const std::string name = formatted("\"{}\"", entries["location"]);
    const std::string_view bytes = partOf(file.text(), name, offset, bytesFor(type, countOf(sizes)));
    if (offset % std::max<int64_t>(bytesFor(type, 1), 4) != 0) return fromBytes(type, sizes, bytes);
    return Tensor::borrowing(type, sizes, {file.data, file.data.get() + offset}, file.mapped);
}

}  // namespace

DataType toDataType(int64_t number) {
    switch (number) {
        case 1: return DataType::Float32;
        case 2: return DataType::UInt8;
        case 3: return DataType::Int8;
        case 4: return DataType::UInt16;
        case 5: return DataType::Int16;
        case 6: return DataType::Int32;
        case 7: return DataType::Int64;
        case 8: unsupported("tensors of strings are not supported");
        case 9: return DataType::Bool;
        case 10: return DataType::Float16;
        case 11: return DataType::Float64;
        case 12: return DataType::UInt32;
        case 13: return DataType::UInt64;
        case 16: return DataType::BFloat16;
        case 21: return DataType::UInt4;
        case 22: return DataType::Int4;
        default: unsupported("ONNX's data type {} is not supported", number);
    }
}

Tensor toTensor(const TensorProto& proto, ExternalFiles& files) {
    const DataType type = toDataType(proto.data_type());
    const Sizes sizes(proto.dims().begin(), proto.dims().end());

    if (proto.data_location() == 1) return fromFile(type, sizes, proto, files);
    if (proto.has_raw_data()) return fromBytes(type, sizes, proto.raw_data());
    switch (type) {
        case DataType::Float32: return fromList(type, sizes, proto.float_data());
        case DataType::Float64: return fromList(type, sizes, proto.double_data());
        case DataType::Int64: return fromList(type, sizes, proto.int64_data());
        case DataType::UInt32:
        case DataType::UInt64: return fromList(type, sizes, proto.uint64_data());
        default: return fromList(type, sizes, proto.int32_data());
    }
}

Tensor readTensor(const std::filesystem::path& path) {
    const Bytes file = Bytes::map(path);
    return about(formatted("cannot read \"{}\"", path.string()), [&] {
        TensorProto proto;
        if (file.size > INT32_MAX || !proto.ParseFromArray(file.data.get(), static_cast<int>(file.size)))
            invalid("it is not an ONNX tensor");
        ExternalFiles files(path, "");
        return toTensor(proto, files);
    });
}

}  // namespace minnow::impl::onnx
