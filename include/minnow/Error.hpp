// Error handling in the C++ API. A failure throws minnow::Error. With -fno-exceptions, or with MINNOW_NO_EXCEPTIONS
// defined, it is returned as a false Status or a null pointer, and lastError() has the cause. One program may hold code
// of both forms.

#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "minnow/minnow.h"

#if defined(__cpp_exceptions) && !defined(MINNOW_NO_EXCEPTIONS)
#define MINNOW_THROWS 1
#define MINNOW_FORM throwing
#define MINNOW_CHECKED
#else
#define MINNOW_THROWS 0
#define MINNOW_FORM returning
#define MINNOW_CHECKED [[nodiscard]]
#endif

namespace minnow {

class Error : public std::runtime_error {
public:
    Error(minnow_status code, const std::string& message) : std::runtime_error(message), code_(code) {}
    minnow_status code() const { return code_; }

private:
    minnow_status code_;
};

/// Returns the last failure on this thread.
inline Error lastError() { return {minnow_last_status(), minnow_last_error()}; }

inline const char* version() { return minnow_version(); }

inline namespace MINNOW_FORM {

/// The result of a call, which converts to true for success. Where failures throw, it is always true.
class MINNOW_CHECKED Status {
public:
    // NOLINTNEXTLINE(google-explicit-constructor)
    Status(minnow_status code) : code_(code), message_(code == MINNOW_OK ? "" : minnow_last_error()) {
#if MINNOW_THROWS
        if (code != MINNOW_OK) throw Error(code, message_);
#endif
    }

    explicit operator bool() const { return code_ == MINNOW_OK; }
    minnow_status code() const { return code_; }
    const std::string& message() const { return message_; }

private:
    minnow_status code_;
    std::string message_;
};

namespace detail {

inline bool succeeds(minnow_status code) { return static_cast<bool>(Status(code)); }

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

/// Calls a function of the C ABI whose last parameter takes a new handle.
template <class T, class Create, class... Args>
Handle<T> create(Create make, void (*destroy)(T*), Args... args) {
    T* handle = nullptr;
    return {succeeds(make(args..., &handle)) ? handle : nullptr, destroy};
}

template <class T>
void release(void* copy) {
    delete static_cast<T*>(copy);
}

/// Runs `body`, and calls `onFailure` with the message if it throws, since no exception may pass through the C ABI.
template <class Body, class OnFailure>
auto shielded(Body body, [[maybe_unused]] OnFailure onFailure) {
#if defined(__cpp_exceptions)
    try {
        return body();
    } catch (const std::exception& error) {
        return onFailure(error.what());
    } catch (...) {
        return onFailure("an unknown exception");
    }
#else
    return body();
#endif
}

}  // namespace detail
}  // namespace MINNOW_FORM
}  // namespace minnow
