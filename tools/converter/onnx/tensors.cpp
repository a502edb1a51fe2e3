#include "converter/onnx/tensors.hpp"

#include <charconv>
#include <map>
#include <protozero/varint.hpp>

#include "converter/onnx/small_types.hpp"
#include "converter/raw_data.hpp"
#include "core/base/integers.hpp"

namespace minnow::impl::onnx {
namespace {

using namespace converter;

/// Returns a tensor that borrows these bytes of `file`, or a copy where they are not aligned for their type.
Tensor fromRange(DataType type, const Sizes& sizes, const Bytes& file, std::string_view bytes) {
    const bool isAligned = reinterpret_cast<uintptr_t>(bytes.data()) % std::max<int64_t>(bytesFor(type, 1), 4) == 0;
    if (!isAligned || std::ssize(bytes) != bytesFor(type, countOf(sizes))) return fromBytes(type, sizes, bytes);
    return Tensor::borrowing(type, sizes, {file.data, reinterpret_cast<const std::byte*>(bytes.data())}, file.mapped);
}

/// Reads float_data or double_data, whose encoding is that of raw data.
Tensor fromFloats(DataType type, const Sizes& sizes, const Bytes& file, const std::vector<std::string_view>& runs) {
    return runs.size() == 1 ? fromRange(type, sizes, file, runs[0]) : fromBytes(type, sizes, Bytes::join(runs).text());
}

/// Reads a list of integers. The low bits of each hold one element, or for the 4-bit types one byte.
Tensor fromVarints(DataType type, const Sizes& sizes, const EncodedList<uint64_t>& list) {
    std::string bytes;
    for (const std::string_view run : list.runs) {
        for (const char *next = run.data(), *end = next + run.size(); next != end;) {
            const uint64_t entry = protozero::decode_varint(&next, end);
            bytes.append(reinterpret_cast<const char*>(&entry), bytesFor(type, 1));
        }
    }
    return fromBytes(type, sizes, bytes);
}

Tensor fromExternalData(DataType type, const Sizes& sizes, const TensorProto& proto, WeightFiles& files) {
    std::map<std::string_view, std::string> entries;
    for (const auto& entry : proto.externalData) entries[entry.key] = entry.value;
    const Bytes& file = files.external.open(entries["location"]);
    const std::string& text = entries["offset"];
    size_t offset = 0;
    if (!text.empty() && std::from_chars(text.data(), text.data() + text.size(), offset).ec != std::errc())
        invalid("its offset, \"{}\", is no number", text);
    const std::string name = formatted("\"{}\"", entries["location"]);
    return fromRange(type, sizes, file, partOf(file.text(), name, offset, bytesFor(type, countOf(sizes))));
}

Tensor readAs(DataType type, const Sizes& sizes, const TensorProto& proto, WeightFiles& files) {
    if (proto.dataLocation == 1) return fromExternalData(type, sizes, proto, files);
    if (proto.rawData) return fromRange(type, sizes, files.model, *proto.rawData);
    switch (type) {
        case DataType::Float32: return fromFloats(type, sizes, files.model, proto.floatData.runs);
        case DataType::Float64: return fromFloats(type, sizes, files.model, proto.doubleData.runs);
        case DataType::Int64: return fromVarints(type, sizes, proto.int64Data);
        case DataType::UInt32:
        case DataType::UInt64: return fromVarints(type, sizes, proto.uint64Data);
        default: return fromVarints(type, sizes, proto.int32Data);
    }
}

/// Returns the row-major index of a sparse tensor's value `entry`. `indices` holds either such indices or a row of
/// coordinates for each value.
int64_t flatIndexOf(const Tensor& indices, int64_t entry, const Sizes& sizes) {
    const Sizes bounds = indices.sizes().size() == 1 ? Sizes{countOf(sizes)} : sizes;
    int64_t flatIndex = 0;
    for (int64_t axis = 0; axis < std::ssize(bounds); ++axis) {
        const int64_t index = indices.integer(entry * std::ssize(bounds) + axis);
        if (index < 0 || index >= bounds[axis]) invalid("the index {} lies outside {}", index, toText(sizes));
        flatIndex = flatIndex * bounds[axis] + index;
    }
    return flatIndex;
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

Tensor toTensor(const TensorProto& proto, WeightFiles& files) {
    const Sizes& sizes = proto.dims;
    const SmallType* small = findSmallType(proto.dataType);
    if (!small) return readAs(toDataType(proto.dataType), sizes, proto, files);
    // A typed list has one 6-bit element in each entry, whereas raw data packs four in three bytes.
    const int stride = small->bits == 6 && !proto.int32Data.runs.empty() ? 8 : small->bits;
    const Tensor bytes = readAs(DataType::UInt8, {divideUp(countOf(sizes) * stride, int64_t{8})}, proto, files);
    return small->decode(sizes, bytes.data<uint8_t>(), stride);
}

Tensor toTensor(const SparseTensorProto& proto, WeightFiles& files, const GraphBuilder& builder) {
    const Sizes& sizes = proto.dims;
    const Tensor values = toTensor(*proto.values, files);
    const Tensor indices = proto.indices ? toTensor(*proto.indices, files) : Tensor(DataType::Int64, {0});
    if (isFloat(indices.type()) ||
        (indices.sizes() != Sizes{values.count()} && indices.sizes() != Sizes{values.count(), std::ssize(sizes)})) {
        invalid("{} indices {} do not place {} values in {}", nameOf(indices.type()), toText(indices.sizes()),
                values.count(), toText(sizes));
    }
    builder.expectRoom(values.type(), sizes);
    Tensor dense(values.type(), sizes);
    for (int64_t i = 0; i < values.count(); ++i) {
        if (isFloat(values.type())) {
            dense.setReal(flatIndexOf(indices, i, sizes), values.real(i));
        } else {
            dense.setInteger(flatIndexOf(indices, i, sizes), values.integer(i));
        }
    }
    return dense;
}

std::pair<std::string, Tensor> readTensor(const std::filesystem::path& path) {
    const Bytes file = Bytes::map(path);
    return about(formatted("cannot read \"{}\"", path.string()), [&] {
        TensorProto proto;
        if (!parseProto(file.text(), proto)) invalid("it is not an ONNX tensor");
        WeightFiles files{file, {path, ""}};
        return std::pair(std::string(proto.name), toTensor(proto, files));
    });
}

}  // namespace minnow::impl::onnx
