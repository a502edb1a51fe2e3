#include "converter/tflite/operators.hpp"

#include <flatbuffers/flexbuffers.h>

#include <cmath>

namespace minnow::impl::tflite {
namespace {

using namespace converter;

/// `options` is the member `type` of the union `all`. A member that tflite.fbs leaves out has no known field.
void expectKnownFields(const void* options, int64_t type, const flatbuffers::TypeTable& all, std::string_view file) {
    if (!options || type == 0) return;
    const size_t member = std::find(all.values, all.values + all.num_elems, type) - all.values;
    const size_t known = member < all.num_elems ? all.type_refs[all.type_codes[member].sequence_ref]()->num_elems : 0;

    // The model's verification has skipped any table of an unknown type, so it is verified here.
    const auto& table = *static_cast<const flatbuffers::Table*>(options);
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data()),
                                   std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
    if (!table.VerifyTableStart(verifier)) invalid("its options are damaged");
    const size_t slots = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table.GetVTable()) / 2;
    for (size_t field = known; field + 2 < slots; ++field) {
        if (table.CheckField(flatbuffers::FieldIndexToOffset(field)))
            unsupported("field {} of its options is not known", field);
    }
}

}  // namespace

wire::Builtin builtinOf(const wire::Model& root, const wire::Operator& op) {
    const wire::Code& code = entryOf(root.codes(), op.code(), "operator code");
    return std::max(code.builtin(), static_cast<wire::Builtin>(code.old_builtin()));
}

std::string kindOf(const wire::Model& root, const wire::Operator& op) {
    const wire::Builtin builtin = builtinOf(root, op);
    if (builtin == wire::Builtin::CUSTOM) return textOf(root.codes()->Get(op.code())->custom());
    return builtin <= wire::Builtin::MAX ? EnumNameBuiltin(builtin)
                                         : formatted("builtin {}", static_cast<int>(builtin));
}

Sizes subgraphsOf(const wire::Operator& op) {
    if (const wire::If* branches = op.options_as_If()) return {branches->yes(), branches->no()};
    if (const wire::While* loop = op.options_as_While()) return {loop->condition(), loop->body()};
    if (const wire::CallOnce* call = op.options_as_CallOnce()) return {call->subgraph()};
    if (const wire::Composite* composite = op.more_options_as_Composite()) return {composite->subgraph()};
    if (const wire::Case* choice = op.more_options_as_Case()) return numbersOf(choice->branches());
    return {};
}

void expectKnownOptions(const wire::Operator& op, std::string_view file) {
    expectKnownFields(op.options(), static_cast<int64_t>(op.options_type()), *wire::OptionsTypeTable(), file);
    expectKnownFields(op.more_options(), static_cast<int64_t>(op.more_options_type()), *wire::MoreOptionsTypeTable(),
                      file);
}

NamedOptions::NamedOptions(std::string_view bytes, std::initializer_list<std::string_view> known) {
    const std::vector<uint8_t> aligned(bytes.begin(), bytes.end());
    if (!flexbuffers::VerifyBuffer(aligned.data(), aligned.size())) invalid("its options are damaged");
    const flexbuffers::Map map = flexbuffers::GetRoot(aligned).AsMap();
    if (map.Keys().size() != map.Values().size()) invalid("its options are damaged");
    for (size_t i = 0; i < map.size(); ++i) {
        const std::string key = map.Keys()[i].AsKey();
        // TensorFlow starts an attribute's name with an underscore if it does not affect the op.
        if (!key.starts_with('_') && std::ranges::count(known, key) == 0)
            unsupported("its option \"{}\" is not known", key);
        const flexbuffers::Reference value = map.Values()[i];
        if (value.IsString()) texts_[key] = value.AsString().str();
        if (value.IsNumeric() || value.IsBool()) reals_[key] = value.AsDouble();
    }
}

int32_t NamedOptions::integer(const std::string& key, int32_t otherwise) const {
    const double value = real(key, otherwise);
    if (!(std::abs(value) <= INT32_MAX)) invalid("its option \"{}\" is out of range", key);
    return static_cast<int32_t>(value);
}

}  // namespace minnow::impl::tflite
