#include "cli/commands.hpp"
#include "converter/converter.hpp"
#include "core/format/model_file.hpp"

namespace minnow::impl::cli {

size_t convertFile(const ConvertOptions& options) {
    expectApart(options.model, options.output);
    Graph graph = converter::importModel(options.model, options.converter);
    for (const auto& [name, text] : options.metadata) graph.metadata[name] = text;
    if (options.weights) {
        // Loading expands the weights that the graph still computes.
        const std::string exact = writeModel(graph);
        graph = about(formatted("cannot quantize \"{}\"", options.model), [&] {
            return quantizer::withPackedWeights(readModel(Bytes::copy(std::as_bytes(std::span(exact)))),
                                                {.mode = *options.weights, .block = options.block, .warn = warn});
        });
    }
    const std::string bytes = writeModel(graph);
    writeFile(options.output, bytes);
    return bytes.size();
}

void convert(const ConvertOptions& options) {
    if (options.model.empty()) throw UsageError("model is required");
    if (options.output.empty() && !options.describes) throw UsageError("--output is required");
    if (options.block > 0 && options.weights.value_or(quantizer::Mode::Fp16) == quantizer::Mode::Fp16)
        throw UsageError("--weightQuantBlock needs --weightQuantBits");
    if (!options.output.empty())
        printLine(formatted("wrote {} ({:.1f} MB)", options.output, static_cast<double>(convertFile(options)) / 1e6));
    if (!options.describes) return;
    printPorts(*(options.output.empty() ? openModel(options.model, options.converter) : openModel(options.output)));
}

}  // namespace minnow::impl::cli
