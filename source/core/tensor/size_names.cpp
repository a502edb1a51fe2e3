#include "core/tensor/size_names.hpp"

#include "core/base/text.hpp"

namespace minnow::impl {

std::string namesakeSymbol(const std::string& name, size_t index) {
    return index == 0 ? name : formatted("{}#{}", name, index + 1);
}

std::string asDeclared(std::string text) {
    for (size_t at = text.find('#'); at != std::string::npos; at = text.find('#', at))
        text.erase(at, text.find_first_not_of("0123456789", at + 1) - at);
    // broadcast(n, n) is n. The innermost call comes last in the text.
    constexpr std::string_view kCall = "broadcast(";
    for (size_t at = text.size(); at > 0 && (at = text.rfind(kCall, at - 1)) != std::string::npos;) {
        const size_t first = at + kCall.size();
        const std::string size = text.substr(first, text.find(',', first) - first);
        const std::string call = formatted("{}{}, {})", kCall, size, size);
        if (text.compare(at, call.size(), call) == 0) text.replace(at, call.size(), size);
    }
    return text;
}

}  // namespace minnow::impl
