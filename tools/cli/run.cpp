#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/commands.hpp"
#include "core/graph/layout.hpp"
#include "io/files.hpp"
#include "io/npy.hpp"

namespace minnow::impl::cli {
namespace {

using Ports = std::vector<Interpreter::Port>;

struct Inputs {
    std::map<std::string, Tensor> tensors;
    bool hasPicture = false;
};

/// The input that an argument names, and its file. Both may hold "=".
std::pair<const Interpreter::Port*, std::string> splitInput(const std::string& argument, const Ports& ports) {
    for (const Interpreter::Port& port : ports) {
        if (argument.starts_with(port.name + "=")) return {&port, argument.substr(port.name.size() + 1)};
    }
    const size_t equals = argument.find('=');
    const bool isFile = equals == std::string::npos || std::filesystem::exists(argument);
    if (isFile && ports.size() == 1) return {ports.data(), argument};
    const std::string names = joined(ports, ", ", [](const auto& port) { return '"' + port.name + '"'; });
    if (isFile) throw UsageError(formatted("--input needs NAME=FILE, where the model's inputs are {}", names));
    fail(Fault::InvalidArgument, "the model has no input \"{}\"; it has {}", argument.substr(0, equals),
         ports.empty() ? "none" : names);
}

Inputs readInputs(const RunOptions& options, const Ports& ports) {
    Inputs inputs;
    for (const std::string& argument : options.inputs) {
        const auto [port, path] = splitInput(argument, ports);
        const auto type = static_cast<DataType>(port->type);
        const bool isPicture = io::isPicture(path);
        Tensor tensor = isPicture ? io::readPicture(path, type, port->shape, options.normalization) : io::readNpy(path);
        if (tensor.type() != type) {
            fail(Fault::InvalidArgument, "input \"{}\" must be {}, and \"{}\" holds {}", port->name, nameOf(type), path,
                 nameOf(tensor.type()));
        }
        if (!inputs.tensors.emplace(port->name, std::move(tensor)).second)
            throw UsageError(formatted("input \"{}\" is given twice", port->name));
        inputs.hasPicture = inputs.hasPicture || isPicture;
    }
    return inputs;
}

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
    const std::unique_ptr<Interpreter> net = openModel(options.model);
    const Ports ports = net->inputs();
    const Inputs inputs = readInputs(options, ports);
    const std::vector<std::string> labels =
        options.labels.empty() ? std::vector<std::string>() : io::readLines(options.labels);
    if (!inputs.hasPicture && options.normalization != io::Normalization{})
        warn("--mean and --std apply only to pictures");

    ScheduleConfig config = options.config;
    for (const auto& [name, tensor] : inputs.tensors) config.shapes[name] = tensor.sizes();
    SessionPointer session;
    const double creating = millisecondsOf([&] { session = net->createSession(config); });
    for (const std::string& warning : session->warnings()) warn(warning);
    for (uint32_t i = 0; i < ports.size(); ++i) {
        minnow::Tensor* input = net->getSessionInput(session, ports[i].name.c_str());
        if (const auto given = inputs.tensors.find(ports[i].name); given != inputs.tensors.end()) {
            toPublic(given->second).copyToHostTensor(input);
        } else {
            warn(formatted("input \"{}\" was not given, so it holds seeded values of the shape {}", ports[i].name,
                           toText(input->shape())));
            fillSeeded(*input, i);
        }
    }
    const double running = millisecondsOf([&] { net->runSession(session); });
    printLine(formatted("ran on {}: {:.1f} ms to create the session, {:.2f} ms for its first run", deviceOf(*session),
                        creating, running));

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
