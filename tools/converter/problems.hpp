// Error collection for the importers. An importer continues past a node that it cannot lower, so that one message can
// name all such nodes. Only an exceeded limit stops it at once.

#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "core/base/error.hpp"

namespace minnow::impl::converter {

using Problems = std::vector<Error>;

/// An importer throws this when a node reads the result of a failed node. The failure has been reported already, so the
/// reader is skipped without a second error.
struct Poisoned {};

inline void report(Problems& problems, std::string_view node, std::string_view op, const Error& error) {
    if (error.fault() == Fault::Limit) throw Error(error);
    std::string message = error.what();
    // The builder's own errors name the node already.
    if (!message.starts_with("node \"")) message = formatted("node \"{}\" ({}): {}", node, op, message);
    problems.emplace_back(error.fault(), message);
}

/// Runs `lower` and returns whether it succeeded. If it throws an error, that is added to `problems`.
template <class Lower>
bool attempt(Problems& problems, std::string_view node, std::string_view op, Lower lower) {
    try {
        lower();
        return true;
    } catch (const Error& error) {
        report(problems, node, op, error);
    } catch (const Poisoned&) {  // NOLINT(bugprone-empty-catch): its cause is among the problems
    }
    return false;
}

inline void expectNone(Problems problems) {
    if (problems.empty()) return;
    std::set<std::string> seen;
    std::erase_if(problems, [&](const Error& problem) { return !seen.insert(problem.what()).second; });
    const Fault fault = std::ranges::min(problems, {}, &Error::fault).fault();
    const std::string list = joined(problems, "\n  ", [](const Error& problem) { return problem.what(); });
    if (problems.size() == 1) fail(fault, "{}", list);
    fail(fault, "{} nodes are in the way:\n  {}", problems.size(), list);
}

}  // namespace minnow::impl::converter
