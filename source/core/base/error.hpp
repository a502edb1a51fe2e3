// The one exception type of the library, and the functions that throw it. Inside Minnow a failure is an Error;
// source/api turns it into a status code and a message.

#pragma once

#include <cstdint>
#include <stdexcept>

#include "core/base/text.hpp"

namespace minnow::impl {

/// The kind of a failure. The numbers are those of `minnow_status`.
enum class Fault : uint8_t {
    InvalidArgument = 1,
    InvalidModel,
    Unsupported,
    Io,
    Device,
    OutOfMemory,
    Internal,
    Cancelled,
    Limit,
};

class Error : public std::runtime_error {
public:
    Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
    Fault fault() const { return fault_; }

private:
    Fault fault_;
};

template <class... Args>
[[noreturn]] void fail(Fault fault, fmt::format_string<const Args&...> pattern, const Args&... args) {
    throw Error(fault, formatted(pattern, args...));
}

/// Throws the error for a model that breaks a rule.
template <class... Args>
[[noreturn]] void invalid(fmt::format_string<const Args&...> pattern, const Args&... args) {
    fail(Fault::InvalidModel, pattern, args...);
}

/// Throws the error for a valid model that needs something Minnow lacks.
template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<const Args&...> pattern, const Args&... args) {
    fail(Fault::Unsupported, pattern, args...);
}

inline std::string_view describe(std::string_view subject) { return subject; }

/// Runs `body`, and puts describe(subject) before the message of any Error that leaves it. The subject is a text or a
/// Node, whose description is made only then.
template <class Subject, class Body>
auto about(const Subject& subject, Body body) {
    try {
        return body();
    } catch (const Error& error) {
        fail(error.fault(), "{}: {}", describe(subject), error.what());
    }
}

}  // namespace minnow::impl
