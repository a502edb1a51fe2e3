#include "core/session/guesses.hpp"

namespace minnow::impl {

InputNames guessedInputs(const Graph& graph, const SessionOptions& options) {
    Shape given;
    for (const auto& [name, value] : graph.inputs) {
        const Shape& shape = graph.values[value].shape;
        if (options.shapes.contains(name)) given.insert(given.end(), shape.begin(), shape.end());
    }
    const auto isOpen = [&](const Dim& size) { return !size.isNumber() && std::ranges::count(given, size) == 0; };
    InputNames guessed;
    for (const auto& [name, value] : graph.requiredInputs()) {
        if (!options.states.contains(name) && std::ranges::any_of(graph.values[value].shape, isOpen))
            guessed.insert(name);
    }
    return guessed;
}

Error withGuesses(const Error& error, const InputNames& guessed) {
    constexpr Fault kOfSizes[] = {Fault::InvalidArgument, Fault::InvalidModel, Fault::OutOfMemory, Fault::Limit};
    if (guessed.empty() || std::ranges::count(kOfSizes, error.fault()) == 0) return error;
    return {
        error.fault(),
        formatted("{}; Minnow guessed the dynamic sizes of {}: give them with --shape, or in a program with the "
                  "option `shapes` or a resize",
                  error.what(), joined(guessed, " and ", [](const auto& name) { return "input \"" + name + '"'; }))};
}

}  // namespace minnow::impl
