// The boundary of the C ABI, which every function in this folder goes through. It turns exceptions into status codes,
// and checks pointers and enums.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/base/error.hpp"
#include "minnow/minnow.h"

namespace minnow::impl {

/// Keeps the message of the exception in flight for minnow_last_error(), and returns its status.
minnow_status recordError() noexcept;

template <class Body>
minnow_status guarded(Body body) noexcept {
    try {
        body();
        return MINNOW_OK;
    } catch (...) {
        return recordError();
    }
}

template <class T>
T* required(T* pointer, const char* name) {
    if (!pointer) fail(Fault::InvalidArgument, "the {} is null", name);
    return pointer;
}

template <class T>
std::span<const T> listOf(const T* items, size_t count) {
    return {count > 0 ? required(items, "list") : items, count};
}

/// Returns `value` as a `To`, and throws unless it is from 0 to `last`.
template <class To, class From>
To checkedEnum(From value, From last, const char* name) {
    if (static_cast<unsigned>(value) > static_cast<unsigned>(last))
        fail(Fault::InvalidArgument, "{} is no {}", static_cast<int>(value), name);
    return static_cast<To>(value);
}

/// Returns an owner of a callback's context, which calls `release` when its last copy goes.
inline std::shared_ptr<void> owning(void* context, void (*release)(void*)) {
    return {context, release ? release : [](void* /*context*/) {}};
}

/// Returns the C info struct of the `index`-th item, or null past the last.
template <class Item>
auto infoAt(const std::vector<Item>& items, size_t index) {
    return index < items.size() ? &items[index].info : nullptr;
}

}  // namespace minnow::impl
