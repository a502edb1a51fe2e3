#include "converter/tflite/tensors.hpp"

#include "converter/raw_data.hpp"
#include "core/base/integers.hpp"
#include "core/tensor/layout.hpp"

namespace minnow::impl::tflite {
namespace {

using namespace converter;

Sizes indicesOf(wire::Indices kind, const void* table) {
    if (!table) return {};
    switch (kind) {
        case wire::Indices::Int32s: return numbersOf(static_cast<const wire::Int32s*>(table)->values());
        case wire::Indices::UInt16s: return numbersOf(static_cast<const wire::UInt16s*>(table)->values());
        case wire::Indices::UInt8s: return numbersOf(static_cast<const wire::UInt8s*>(table)->values());
        default: return {};
    }
}

/// Returns the offset in the dense tensor of each stored element of a sparse one. The elements are the leaves of a
/// tree, with a level for each axis and then for each axis of a block. A node of a dense level has all its children,
/// and one of a sparse level has those that a list names.
Sizes placesOf(const wire::Sparsity& sparsity, const Sizes& sizes) {
    const Sizes order = numbersOf(sparsity.order());
    const Sizes blockAxes = numbersOf(sparsity.block_axes());
    const std::vector<const wire::Level*> levels = entriesOf(sparsity.levels());
    const auto damaged = [] { invalid("its sparse indices do not fit its shape"); };
    const size_t rank = sizes.size();
    Sizes sorted = order;
    std::ranges::sort(sorted);
    if (sorted != axesOf(rank + blockAxes.size()) || levels.size() != order.size()) damaged();

    Sizes extents = sizes;
    Sizes strides = evaluate(Layout::dense(toShape(sizes)).strides);
    for (const int64_t axis : blockAxes) {
        const int64_t block = levels[std::ranges::find(order, std::ssize(extents)) - order.begin()]->dense_size();
        if (axis < 0 || axis >= std::ssize(sizes) || block < 1 || extents[axis] % block != 0) damaged();
        extents.push_back(block);
        strides.push_back(strides[axis]);
        extents[axis] /= block;
        strides[axis] *= block;
    }

    const int64_t count = countOf(sizes);
    Sizes places{0};
    for (size_t i = 0; i < levels.size(); ++i) {
        const wire::Level& level = *levels[i];
        const int64_t extent = extents[order[i]];
        const Sizes ends = indicesOf(level.segments_type(), level.segments());
        const Sizes indices = level.is_sparse() ? indicesOf(level.indices_type(), level.indices()) : axesOf(extent);
        if (std::ranges::any_of(indices, [&](int64_t index) { return index < 0 || index >= extent; })) damaged();
        if (level.is_sparse() && (ends.size() <= places.size() || !std::ranges::is_sorted(ends) || ends[0] < 0 ||
                                  ends.back() > std::ssize(indices)))
            damaged();
        Sizes children;
        for (size_t node = 0; node < places.size(); ++node) {
            const auto [first, end] =
                level.is_sparse() ? std::pair(ends[node], ends[node + 1]) : std::pair(int64_t{0}, extent);
            for (int64_t k = first; k < end; ++k) children.push_back(places[node] + indices[k] * strides[order[i]]);
            if (std::ssize(children) > count) damaged();
        }
        places = std::move(children);
    }
    return places;
}

/// Reads the elements. Integers of 2 bits are stored four to a byte, with the first in the low bits.
Tensor elementsOf(wire::Type type, const Sizes& sizes, std::string_view bytes) {
    if (type != wire::Type::INT2) return fromBytes(toDataType(type), sizes, bytes);
    const Tensor packed = fromBytes(DataType::UInt8, {divideUp(countOf(sizes), 4)}, bytes);
    Tensor wide(DataType::Int4, sizes);
    for (int64_t i = 0; i < wide.count(); ++i) wide.setInteger(i, ((packed.integer(i / 4) >> i % 4 * 2 & 3) ^ 2) - 2);
    return wide;
}

Sizes withParts(const wire::Tensor& tensor, Sizes sizes) {
    if (isComplex(tensor)) sizes.push_back(2);
    return sizes;
}

}  // namespace

DataType toDataType(wire::Type type) {
    using enum wire::Type;
    switch (type) {
        case COMPLEX64:
        case FLOAT32: return DataType::Float32;
        case FLOAT16: return DataType::Float16;
        case BFLOAT16: return DataType::BFloat16;
        case COMPLEX128:
        case FLOAT64: return DataType::Float64;
        case BOOL: return DataType::Bool;
        case INT2:
        case INT4: return DataType::Int4;
        case UINT4: return DataType::UInt4;
        case INT8: return DataType::Int8;
        case UINT8: return DataType::UInt8;
        case INT16: return DataType::Int16;
        case UINT16: return DataType::UInt16;
        case RESOURCE:
        case INT32: return DataType::Int32;
        case UINT32: return DataType::UInt32;
        case INT64: return DataType::Int64;
        case UINT64: return DataType::UInt64;
        default: unsupported("tensors of type {} ({}) are not supported", EnumNameType(type), static_cast<int>(type));
    }
}

DataType computedType(const wire::Tensor& tensor) {
    const DataType type = toDataType(tensor.type());
    return isHalfPrecision(type) ? DataType::Float32 : type;
}

bool isQuantized(const wire::Tensor& tensor) {
    using enum wire::Type;
    const wire::Quantization& params = orEmpty(tensor.quantization());
    const bool hasScale =
        lengthOf(params.scale()) > 1 || (lengthOf(params.scale()) == 1 && params.scale()->Get(0) != 0);
    constexpr wire::Type kIntegers[] = {INT2, INT4, UINT4, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64};
    return (hasScale || params.details_type() != wire::Details::NONE) &&
           std::ranges::count(kIntegers, tensor.type()) > 0;
}

Sizes sizesOf(const wire::Tensor& tensor) { return withParts(tensor, numbersOf(tensor.shape())); }

Sizes signatureOf(const wire::Tensor& tensor) {
    return lengthOf(tensor.shape_signature()) > 0 ? withParts(tensor, numbersOf(tensor.shape_signature()))
                                                  : sizesOf(tensor);
}

std::optional<Tensor> dataOf(const wire::Tensor& tensor, const wire::Model& root, std::string_view file,
                             const GraphBuilder& builder) {
    if (tensor.external_buffer() != 0) unsupported("weights in another file are not supported");
    const Sizes sizes = sizesOf(tensor);
    const wire::Buffer& buffer =
        tensor.buffer() == 0 ? orEmpty<wire::Buffer>(nullptr) : entryOf(root.buffers(), tensor.buffer(), "buffer");
    const std::string_view bytes =
        buffer.offset() > 1 ? partOf(file, "the file", buffer.offset(), buffer.size()) : bytesOf(buffer.data());
    if (bytes.empty() && countOf(sizes) > 0 && !tensor.sparsity()) return std::nullopt;
    if (!tensor.sparsity()) return elementsOf(tensor.type(), sizes, bytes);

    const DataType type = toDataType(tensor.type());
    builder.expectRoom(type, sizes);
    const Sizes places = countOf(sizes) == 0 ? Sizes() : placesOf(*tensor.sparsity(), sizes);
    const Tensor values = elementsOf(tensor.type(), {std::ssize(places)}, bytes);
    Tensor dense(type, sizes);
    for (int64_t i = 0; i < values.count(); ++i) dense.setReal(places[i], values.real(i));
    return dense;
}

}  // namespace minnow::impl::tflite
