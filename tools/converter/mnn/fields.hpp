// Checks each op's parameter table against mnn.fbs, through FlatBuffers' reflection. A field that the importer does not
// know may change the result, so it is refused instead of being ignored.

#pragma once

#include <string_view>

#include "mnn_generated.h"

namespace minnow::impl::mnn {

/// Fails if the table has a nonzero field that `type` lacks, or a field with a value that its enum lacks.
void expectKnownFields(const void* table, const flatbuffers::TypeTable& type, std::string_view file);

template <class Table>
void expectKnownFields(const Table& table, std::string_view file) {
    expectKnownFields(&table, *Table::MiniReflectTypeTable(), file);
}

/// Applies expectKnownFields() to the op's parameter, whichever type that has.
void expectKnownParameter(const wire::Op& op, std::string_view file);

}  // namespace minnow::impl::mnn
