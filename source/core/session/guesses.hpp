// Error messages for guessed shapes. A session guesses each dynamic size that it is not given (see
// core/schedule/hints.cpp). An error may then come from the guess and not from the model, so its message says so.

#pragma once

#include <set>

#include "core/session/session.hpp"

namespace minnow::impl {

using InputNames = std::set<std::string>;

/// Returns the inputs that have a dynamic size which none of the options' shapes gives. State inputs are left out.
InputNames guessedInputs(const Graph& graph, const SessionOptions& options);

/// Returns the error with a note on the guessed inputs, if it is of a kind that a wrong size can cause.
Error withGuesses(const Error& error, const InputNames& guessed);

/// Runs `body`, and adds that note to any Error that leaves it. `guessed` returns the inputs, and is only called then.
template <class Guessed, class Body>
auto notingGuesses(Guessed guessed, Body body) {
    try {
        return body();
    } catch (const Error& error) {
        throw withGuesses(error, guessed());
    }
}

}  // namespace minnow::impl
