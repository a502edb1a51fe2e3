// `minnow run`: runs a model once on arrays or images, writes each output as a .npy file, and prints the timing. For a
// classifier it also prints the top five classes.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/handles.hpp"
#include "cli/commands.hpp"
#include "core/tensor/layout.hpp"
#include "io/files.hpp"
#include "io/npy.hpp"
#include "io/port_info.hpp"

namespace minnow::impl::cli {
namespace {

/// Prints the five best classes with their probabilities. It applies a softmax unless the scores are probabilities.
void printTopFive(const Graph& graph, const Tensor& output, const std::vector<std::string>& labels) {
    std::vector<double> scores = io::realsOf(graph, graph.outputs[0], output);
    if (!labels.empty() && labels.size() != scores.size()) {
        fail(Fault::InvalidArgument, "there are {} labels for the {} scores of the first output", labels.size(),
             scores.size());
    }
    if (scores.empty() || std::ranges::count(output.sizes(), output.count()) == 0) return;
    if (!std::ranges::all_of(scores, [](double score) { return std::isfinite(score); }))
        return warn("the scores are not all finite");
    const auto total = [&] { return std::reduce(scores.begin(), scores.end()); };
    const auto [min, max] = std::ranges::minmax(scores);
    // Quantized probabilities need not sum to 1, since those below half a quantization step were rounded to 0.
    const bool areRounded = io::quantParamsOf(graph, graph.outputs[0]) && max > 0 && max <= 1;
    if (min < 0 || (!areRounded && std::abs(total() - 1) > 1e-3)) {
        for (double& score : scores) score = std::exp(score - max);
    }
    Sizes order = axesOf(scores.size());
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return scores[i]; });
    order.resize(std::min<size_t>(order.size(), 5));
    for (const int64_t i : order) {
        printLine(formatted("{:5.1f}%  {}", 100 * scores[i] / total(),
                            labels.empty() ? formatted("class {}", i) : labels[i]));
    }
}

/// Writes output_N.npy for each output, and returns a line to print about each file.
std::vector<std::string> writeOutputs(const Interpreter& net, const SessionPointer& session,
                                      const RunOptions& options) {
    std::error_code error;
    std::filesystem::create_directories(options.outputFolder, error);
    if (error) fail(Fault::Io, "cannot create the folder \"{}\": {}", options.outputFolder, error.message());
    std::vector<std::string> lines;
    for (const Interpreter::Port& port : net.outputs()) {
        const auto path = std::filesystem::path(options.outputFolder) / formatted("output_{}.npy", lines.size());
        const Tensor output = toInternal(*net.getSessionOutput(session, port.name.c_str()));
        expectReplaceable(path, options.model);
        io::writeNpy(path, output);
        lines.push_back(formatted("wrote {}: \"{}\", {} {}", path.string(), port.name, nameOf(output.type()),
                                  toText(output.sizes())));
    }
    return lines;
}

}  // namespace

void run(const RunOptions& options) {
    ScheduleConfig config = options.config;
    std::unique_ptr<Interpreter> net;
    const double loading = millisecondsOf([&] { net = openModel(options.model, options.limits); });
    const Inputs inputs = readInputs(*net, options.inputs, config);
    const std::vector<std::string> labels =
        options.labels.empty() ? std::vector<std::string>() : io::readLines(options.labels);
    if (!options.labels.empty() && labels.empty())
        fail(Fault::InvalidArgument, "\"{}\" holds no labels", options.labels);

    SessionPointer session;
    const double creating = millisecondsOf([&] { session = net->createSession(config); });
    for (const std::string& warning : session->warnings()) warn(warning);
    for (const std::string& warning : feedInputs(*net, session, inputs)) warn(warning);
    const double running = millisecondsOf([&] { net->runSession(session); });
    // The files are written before anything is printed, so that they exist even if stdout is a closed pipe.
    const std::vector<std::string> written = writeOutputs(*net, session, options);
    printLine(formatted("ran on {}: {:.1f} ms to load, {:.1f} ms to create the session, {:.2f} ms for its first run",
                        deviceOf(*session), loading, creating, running));
    if (session->info().backend != minnow::Backend::Cpu) printLine(formatted("start: {}", startUpOf(*session)));
    for (const std::string& line : written) printLine(line);
    if (!written.empty() && (inputs.hasImage || !labels.empty()))
        printTopFive(*net->handle()->graph, toInternal(*net->getSessionOutput(session, nullptr)), labels);
}

}  // namespace minnow::impl::cli
