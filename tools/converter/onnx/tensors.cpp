#include "converter/onnx/tensors.hpp"

#include <charconv>
#include <map>

#include "converter/onnx/small_types.hpp"
#include "converter/raw_data.hpp"
#include "core/base/integers.hpp"
#include "core/base/os/mapping.hpp"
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

Tensor readAs(DataType type, const Sizes& sizes, const TensorProto& proto, ExternalFiles& files) {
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

/// Returns the row-major place of entry `entry`. The indices are such places already, or a row of coordinates each.
int64_t placeOf(const Tensor& indices, int64_t entry, const Sizes& sizes) {
    const Sizes bounds = indices.sizes().size() == 1 ? Sizes{countOf(sizes)} : sizes;
    int64_t place = 0;
    for (int64_t axis = 0; axis < std::ssize(bounds); ++axis) {
        const int64_t index = indices.integer(entry * std::ssize(bounds) + axis);
        if (index < 0 || index >= bounds[axis]) invalid("the index {} lies outside {}", index, toText(sizes));
        place = place * bounds[axis] + index;
    }
    return place;
}

}  // namespace

DataType toDataType(int64_t number) {
    if (const SmallType* small = findSmallType(number)) return small->holder;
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
    const Sizes sizes(proto.dims().begin(), proto.dims().end());
    const SmallType* small = findSmallType(proto.data_type());
    if (!small) return readAs(toDataType(proto.data_type()), sizes, proto, files);
    // A typed list has a 6-bit code in each entry, where raw data has four in three bytes.
    const int stride = small->bits == 6 && proto.int32_data_size() > 0 ? 8 : small->bits;
    const Tensor bytes = readAs(DataType::UInt8, {divideUp(countOf(sizes) * stride, int64_t{8})}, proto, files);
    return small->decode(sizes, bytes.data<uint8_t>(), stride);
}

Tensor toTensor(const SparseTensorProto& proto, ExternalFiles& files, const GraphBuilder& builder) {
    const Sizes sizes(proto.dims().begin(), proto.dims().end());
    const Tensor values = toTensor(proto.values(), files);
    const Tensor indices = proto.has_indices() ? toTensor(proto.indices(), files) : Tensor(DataType::Int64, {0});
    if (isFloat(indices.type()) ||
        (indices.sizes() != Sizes{values.count()} && indices.sizes() != Sizes{values.count(), std::ssize(sizes)})) {
        invalid("{} indices {} do not place {} values in {}", nameOf(indices.type()), toText(indices.sizes()),
                values.count(), toText(sizes));
    }
    builder.expectRoom(values.type(), sizes);
    Tensor dense(values.type(), sizes);
    for (int64_t i = 0; i < values.count(); ++i) {
        if (isFloat(values.type())) {
            dense.setReal(placeOf(indices, i, sizes), values.real(i));
        } else {
            dense.setInteger(placeOf(indices, i, sizes), values.integer(i));
        }
    }
    return dense;
}

std::pair<std::string, Tensor> readTensor(const std::filesystem::path& path) {
    const Bytes file = Bytes::map(path);
    return about(formatted("cannot read \"{}\"", path.string()), [&] {
        TensorProto proto;
        if (file.size > INT32_MAX || !proto.ParseFromArray(file.data.get(), static_cast<int>(file.size)))
            invalid("it is not an ONNX tensor");
        ExternalFiles files(path, "");
        return std::pair(proto.name(), toTensor(proto, files));
    });
}

}  // namespace minnow::impl::onnx
