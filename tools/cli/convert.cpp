#include "cli/commands.hpp"
#include "converter/converter.hpp"
#include "io/files.hpp"

namespace minnow::impl::cli {

size_t convertFile(const ConvertOptions& options) {
    expectApart(options.model, options.output);
    const std::string bytes = converter::convert(options.model, options.converter);
    writeFile(options.output, bytes);
    return bytes.size();
}

void convert(const ConvertOptions& options) {
    printLine(formatted("wrote {} ({:.1f} MB)", options.output, static_cast<double>(convertFile(options)) / 1e6));
}

}  // namespace minnow::impl::cli
