// Helpers for reading the FlatBuffers of TFLite and MNN models. Any field of such a file may be missing, so these treat
// a missing table, list or string as an empty one.

#pragma once

#include <flatbuffers/flatbuffers.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/tensor/dim.hpp"

namespace minnow::impl::converter {

/// Verifies that the file starts with a FlatBuffer of this type, and returns its root, or null if it does not. Weights
/// may follow the FlatBuffer.
template <class Root>
const Root* verifiedRoot(std::string_view file) {
    const auto* start = reinterpret_cast<const uint8_t*>(file.data());
    const size_t size = std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
    flatbuffers::Verifier verifier(start, size, 64, size / 4);  // A table has at least four bytes.
    return verifier.VerifyBuffer<Root>(nullptr) ? flatbuffers::GetRoot<Root>(start) : nullptr;
}

/// Returns `*table`, or for null an empty table, in which every field has its default.
template <class Table>
const Table& orEmpty(const Table* table) {
    alignas(4) static constexpr uint8_t kVtableThenTable[] = {4, 0, 4, 0, 4, 0, 0, 0};
    return table ? *table : *reinterpret_cast<const Table*>(kVtableThenTable + 4);
}

template <class T>
int64_t lengthOf(const flatbuffers::Vector<T>* list) {
    return list ? list->size() : 0;
}

/// Returns an element of the list, with a bounds check. `what` names the kind of element in the error message.
template <class Table>
const Table& entryOf(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list, int64_t index, const char* what) {
    if (index < 0 || index >= lengthOf(list)) invalid("there is no {} {}", what, index);
    return *list->Get(index);
}

template <class Table>
std::vector<const Table*> entriesOf(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list) {
    return list ? std::vector<const Table*>(list->begin(), list->end()) : std::vector<const Table*>();
}

template <class T>
Sizes numbersOf(const flatbuffers::Vector<T>* list) {
    Sizes numbers(lengthOf(list));
    for (size_t i = 0; i < numbers.size(); ++i) {
        T number;  // A writer may align a list of int64 to only 4 bytes.
        std::memcpy(&number, list->Data() + i * sizeof(T), sizeof(T));
        numbers[i] = number;
    }
    return numbers;
}

template <class T>
std::string_view bytesOf(const flatbuffers::Vector<T>* list) {
    return list ? std::string_view(reinterpret_cast<const char*>(list->Data()), list->size() * sizeof(T)) : "";
}

inline std::string textOf(const flatbuffers::String* text) { return text ? text->str() : ""; }

}  // namespace minnow::impl::converter
