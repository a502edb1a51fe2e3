#include "cli/inputs.hpp"

#include <utility>

#include "core/reference/reference.hpp"
#include "io/npy.hpp"

namespace minnow::impl::cli {
namespace {

using Ports = std::vector<Interpreter::Port>;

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

}  // namespace

Inputs readInputs(const Interpreter& net, const InputOptions& options, ScheduleConfig& config) {
    const Ports ports = net.inputs();
    Inputs inputs;
    for (const std::string& argument : options.files) {
        const auto [port, path] = splitInput(argument, ports);
        if (inputs.tensors.contains(port->name)) throw UsageError(formatted("input \"{}\" is given twice", port->name));
        const auto type = static_cast<DataType>(port->type);
        const bool isPicture = io::isPicture(path);
        const bool hasShape = config.shapes.contains(port->name);
        Sizes& shape = config.shapes.try_emplace(port->name, port->shape).first->second;
        Tensor tensor = isPicture ? io::readPicture(path, type, shape, options.normalization) : io::readNpy(path);
        if (tensor.type() == DataType::Float64 && type == DataType::Float32)  // NumPy's default.
            tensor = reference::compute(Elementwise{Function::Cast, type}, std::array{&std::as_const(tensor)});
        if (tensor.type() != type) {
            fail(Fault::InvalidArgument, "input \"{}\" must be {}, and \"{}\" holds {}", port->name, nameOf(type), path,
                 nameOf(tensor.type()));
        }
        if (hasShape && tensor.sizes() != shape) {
            fail(Fault::InvalidArgument, "--shape gives input \"{}\" the shape {}, and \"{}\" has {}", port->name,
                 toText(shape), path, toText(tensor.sizes()));
        }
        shape = tensor.sizes();
        inputs.tensors.emplace(port->name, std::move(tensor));
        inputs.hasPicture = inputs.hasPicture || isPicture;
    }
    if (!inputs.hasPicture && options.normalization != io::Normalization{})
        warn("--mean and --std apply only to pictures");
    return inputs;
}

std::vector<std::string> feedInputs(const Interpreter& net, const SessionPointer& session, const Inputs& inputs) {
    std::vector<std::string> warnings;
    uint32_t seed = 0;
    for (const Interpreter::Port& port : net.inputs()) {
        minnow::Tensor* input = net.getSessionInput(session, port.name.c_str());
        if (const auto given = inputs.tensors.find(port.name); given != inputs.tensors.end()) {
            toPublic(given->second).copyToHostTensor(input);
        } else {
            warnings.push_back(formatted("input \"{}\" was not given, so it holds seeded values of the shape {}",
                                         port.name, toText(input->shape())));
            fillSeeded(*input, seed);
        }
        ++seed;
    }
    return warnings;
}

std::vector<Tensor> completeInputs(const Interpreter& net, const ScheduleConfig& config, const Inputs& inputs) {
    const SessionPointer session =
        net.createSession({.instructionSet = "reference", .shapes = config.shapes, .customOps = config.customOps});
    feedInputs(net, session, inputs);
    std::vector<Tensor> tensors;
    for (const Interpreter::Port& port : net.inputs())
        tensors.push_back(toInternal(*net.getSessionInput(session, port.name.c_str())));
    return tensors;
}

}  // namespace minnow::impl::cli
