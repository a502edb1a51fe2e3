#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "minnow/minnow.h"

namespace minnow {

/// What every failure of the C++ API throws.
class Error : public std::runtime_error {
public:
    Error(minnow_status code, const std::string& message) : std::runtime_error(message), code_(code) {}
    minnow_status code() const { return code_; }

private:
    minnow_status code_;
};

namespace detail {

inline void check(minnow_status status) {
    if (status != MINNOW_OK) throw Error(status, minnow_last_error());
}

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

/// Calls a function of the C ABI whose last parameter takes a new handle.
template <class T, class Create, class... Args>
Handle<T> create(Create make, void (*destroy)(T*), Args... args) {
    T* handle = nullptr;
    check(make(args..., &handle));
    return {handle, destroy};
}

}  // namespace detail
}  // namespace minnow
