#define FMT_HEADER_ONLY
#include "core/base/text.hpp"

#include <fmt/format.h>

namespace minnow::impl {

std::string formatArguments(fmt::string_view pattern, fmt::format_args arguments) {
    return fmt::vformat(pattern, arguments);
}

}  // namespace minnow::impl
