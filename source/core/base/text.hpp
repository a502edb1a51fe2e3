// String formatting and joining for the whole library. It wraps fmt so that only text.cpp compiles fmt's formatting
// engine.

#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace minnow::impl {

/// Formats the arguments. It is the one place that instantiates fmt's engine, which costs a second of compile time in
/// every file that includes it.
std::string formatArguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string formatted(fmt::format_string<const Args&...> pattern, const Args&... args) {
    return formatArguments(pattern, fmt::make_format_args(args...));
}

/// Returns the items, each turned into text by `show`, with `separator` between them.
template <class Range, class Show>
std::string joined(const Range& items, std::string_view separator, Show show) {
    std::string text;
    std::string_view before;
    for (const auto& item : items) {
        text.append(before).append(show(item));
        before = separator;
    }
    return text;
}

template <class Range>
std::string joined(const Range& items, std::string_view separator = ", ") {
    return joined(items, separator, [](const auto& item) { return formatted("{}", item); });
}

}  // namespace minnow::impl
