#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/commands.hpp"
#include "core/graph/layout.hpp"
#include "io/files.hpp"
#include "io/npy.hpp"

namespace minnow::impl::cli {
namespace {

/// Scores that are not probabilities already go through a softmax.
void printTopFive(const Tensor& output, const std::vector<std::string>& labels) {
    std::vector<double> scores = output.reals();
    if (!labels.empty() && labels.size() != scores.size()) {
        fail(Fault::InvalidArgument, "there are {} labels for the {} scores of the first output", labels.size(),
             scores.size());
    }
    if (scores.empty() || std::ranges::count(output.sizes(), output.count()) == 0) return;
    if (!std::ranges::all_of(scores, [](double score) { return std::isfinite(score); }))
        return warn("the scores are not all finite");
    const auto total = [&] { return std::reduce(scores.begin(), scores.end()); };
    const auto [least, most] = std::ranges::minmax(scores);
    if (least < 0 || std::abs(total() - 1) > 1e-3) {
        for (double& score : scores) score = std::exp(score - most);
    }
    Sizes order = axesOf(scores.size());
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return scores[i]; });
    order.resize(std::min<size_t>(order.size(), 5));
    for (const int64_t i : order) {
        printLine(formatted("{:5.1f}%  {}", 100 * scores[i] / total(),
                            labels.empty() ? formatted("class {}", i) : labels[i]));
    }
}

}  // namespace

void run(const RunOptions& options) {
    ScheduleConfig config = options.config;
    std::unique_ptr<Interpreter> net;
    const double loading = millisecondsOf([&] { net = openModel(options.model, options.limits); });
    const Inputs inputs = readInputs(*net, options.inputs, config);
    const std::vector<std::string> labels =
        options.labels.empty() ? std::vector<std::string>() : io::readLines(options.labels);

    SessionPointer session;
    const double creating = millisecondsOf([&] { session = net->createSession(config); });
    for (const std::string& warning : session->warnings()) warn(warning);
    for (const std::string& warning : feedInputs(*net, session, inputs)) warn(warning);
    const double running = millisecondsOf([&] { net->runSession(session); });
    printLine(formatted("ran on {}: {:.1f} ms to load, {:.1f} ms to create the session, {:.2f} ms for its first run",
                        deviceOf(*session), loading, creating, running));
    if (session->info().backend != minnow::Backend::Cpu) printLine(formatted("start: {}", startUpOf(*session)));

    std::error_code error;
    std::filesystem::create_directories(options.outputFolder, error);
    if (error) fail(Fault::Io, "cannot create the folder \"{}\": {}", options.outputFolder, error.message());
    std::vector<Tensor> outputs;
    for (const Interpreter::Port& port : net->outputs()) {
        const auto path = std::filesystem::path(options.outputFolder) / formatted("output_{}.npy", outputs.size());
        const Tensor& output = outputs.emplace_back(toInternal(*net->getSessionOutput(session, port.name.c_str())));
        io::writeNpy(path, output);
        printLine(formatted("wrote {}: \"{}\", {} {}", path.string(), port.name, nameOf(output.type()),
                            toText(output.sizes())));
    }
    if (!outputs.empty() && (inputs.hasPicture || !labels.empty())) printTopFive(outputs[0], labels);
}

}  // namespace minnow::impl::cli
