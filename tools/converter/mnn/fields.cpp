#include "converter/mnn/fields.hpp"

#include <algorithm>
#include <span>

#include "converter/raw_data.hpp"

namespace minnow::impl::mnn {
namespace {

using flatbuffers::voffset_t;

/// Returns the index of a value among those of an enum or a union, or their count if it is none of them.
size_t placeOf(int64_t value, const flatbuffers::TypeTable& type) {
    if (!type.values) return std::min<size_t>(value, type.num_elems);
    return std::find(type.values, type.values + type.num_elems, value) - type.values;
}

/// Fails if a field after the first `known` is set. MNN's converter writes every scalar, even one that has its default,
/// so a field counts as set only if it is not 0.
void expectNoLaterField(const flatbuffers::Table& table, size_t known, std::string_view file) {
    const auto* vtable = reinterpret_cast<const voffset_t*>(table.GetVTable());
    const size_t count = vtable[0] / sizeof(voffset_t);
    if (count <= 2 + known) return;
    const std::span<const voffset_t> starts(vtable + 2, count - 2);
    // A field ends where the next one starts, or the table ends, and has at most eight bytes.
    constexpr size_t kMaxFields = 256;
    if (starts.size() > kMaxFields) invalid("its parameter has {} fields", starts.size());
    for (size_t field = known; field < starts.size(); ++field) {
        if (starts[field] == 0) continue;
        size_t end = std::max(vtable[1], starts[field]);
        for (const size_t start : starts) end = start > starts[field] ? std::min(end, start) : end;
        const size_t offset = reinterpret_cast<const char*>(&table) - file.data() + starts[field];
        const std::string_view bytes =
            converter::partOf(file, "the file", offset, std::min<size_t>(end - starts[field], 8));
        if (bytes.find_first_not_of('\0') != std::string_view::npos)
            unsupported("field {} of its parameter is not supported", field);
    }
}

}  // namespace

void expectKnownFields(const void* table, const flatbuffers::TypeTable& type, std::string_view file) {
    if (!table || type.num_elems == 0) return;
    const auto& fields = *static_cast<const flatbuffers::Table*>(table);
    expectNoLaterField(fields, type.num_elems, file);
    for (size_t field = 0; field < type.num_elems; ++field) {
        const flatbuffers::TypeCode code = type.type_codes[field];
        const voffset_t place = flatbuffers::FieldIndexToOffset(static_cast<voffset_t>(field));
        if (code.is_repeating || !fields.CheckField(place)) continue;
        const flatbuffers::TypeTable* inner = code.sequence_ref >= 0 ? type.type_refs[code.sequence_ref]() : nullptr;
        if (inner && inner->st == flatbuffers::ST_TABLE)
            expectKnownFields(fields.GetPointer<const void*>(place), *inner, file);
        // A field that mnn.fbs declares as a bool may be an enum in MNN, of which only two values are supported.
        const bool isEnum = inner && inner->st == flatbuffers::ST_ENUM;
        if (!isEnum && code.base_type != flatbuffers::ET_BOOL) continue;
        const int64_t value = code.base_type == flatbuffers::ET_INT ? fields.GetField<int32_t>(place, 0)
                                                                    : fields.GetField<uint8_t>(place, 0);
        if (isEnum ? placeOf(value, *inner) == inner->num_elems : value > 1)
            unsupported("the value {} in field {} of its parameter is not supported", value, field);
    }
}

void expectKnownParameter(const wire::Op& op, std::string_view file) {
    const flatbuffers::TypeTable& types = *wire::ParameterTypeTable();
    const size_t place = placeOf(static_cast<int64_t>(op.parameter_type()), types);
    // For the supported ops, the parameters that mnn.fbs lacks hold only the types of tensors, so they need no check.
    if (place == 0 || place == types.num_elems) return;
    expectKnownFields(op.parameter(), *types.type_refs[types.type_codes[place].sequence_ref](), file);
}

}  // namespace minnow::impl::mnn
