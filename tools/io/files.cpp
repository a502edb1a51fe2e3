#include "io/files.hpp"

#include <algorithm>
#include <cctype>
#include <sstream>

#include "core/base/error.hpp"
#include "core/base/os/mapping.hpp"

namespace minnow::impl::io {

bool hasExtension(const std::filesystem::path& path, std::string_view extension) {
    return std::ranges::equal(path.extension().string(), extension, {},
                              [](unsigned char c) { return std::tolower(c); });
}

std::vector<std::string> readLines(const std::filesystem::path& path) {
    std::string text(Bytes::map(path).text());
    if (text.find('\0') != std::string::npos) fail(Fault::InvalidArgument, "\"{}\" is not UTF-8 text", path.string());
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    // A line ends in LF, in CR LF, or in CR alone. Text mode on Windows turns CR LF into CR CR LF.
    for (size_t i = 0; i < text.size(); ++i) {
        if (text[i] == '\r' && text[i + 1] != '\n' && text.compare(i, 3, "\r\r\n") != 0) text[i] = '\n';
    }
    std::erase(text, '\r');
    std::istringstream stream(text);
    std::vector<std::string> lines;
    for (std::string line; std::getline(stream, line);) lines.push_back(line);
    while (!lines.empty() && lines.back().empty()) lines.pop_back();
    return lines;
}

}  // namespace minnow::impl::io
