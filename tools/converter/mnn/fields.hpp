#pragma once

#include <string_view>

#include "mnn_generated.h"

// Holds each parameter of a file to mnn.fbs, so that nothing that a file sets is passed over in silence.

namespace minnow::impl::mnn {

/// Refuses a table in which a field that `type` lacks is not zero, or a field has a value that its enum lacks.
void expectKnownFields(const void* table, const flatbuffers::TypeTable& type, std::string_view file);

template <class Table>
void expectKnownFields(const Table& table, std::string_view file) {
    expectKnownFields(&table, *Table::MiniReflectTypeTable(), file);
}

/// The same for the op's parameter, whichever type that has.
void expectKnownParameter(const wire::Op& op, std::string_view file);

}  // namespace minnow::impl::mnn
