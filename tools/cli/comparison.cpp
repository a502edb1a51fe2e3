#include "cli/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "api/handles.hpp"
#include "cli/front_end.hpp"

namespace minnow::impl::cli {
namespace {

std::optional<Divergence> locate(minnow_interpreter& net, const Config& config, const std::vector<Tensor>& inputs,
                                 double tolerance) {
    std::map<const Value*, std::deque<Tensor>> seen;  // A value in a loop is seen once a trip.
    SessionOptions options = config.session;
    options.observer = [&](const Graph& graph, ValueId value, const Tensor& tensor) {
        seen[&graph.values[value]].emplace_back(tensor.type()).assign(tensor);
    };
    Session tested(net.graph, net.runtime.choose(config, net.graph).backends, options);
    tested.run(inputs);

    std::optional<Divergence> first;
    options.observer = [&](const Graph& graph, ValueId value, const Tensor& tensor) {
        std::deque<Tensor>& actual = seen[&graph.values[value]];
        if (first || actual.empty()) return;
        const double error = errorOf(actual.front(), tensor);
        actual.pop_front();
        if (error > tolerance) first = {graph.nodes[Uses(graph).producer(value)].names.back(), "", {}, error};
    };
    Session reference(net.graph, {}, options);
    reference.run(inputs);

    for (const KernelReport& kernel : tested.kernels()) {
        if (!first || !first->kernel.empty() || std::ranges::count(kernel.nodes, first->node) == 0) continue;
        first->kernel = formatted("{} on {}", kernel.name, kernel.backend);
        first->fused = kernel.nodes;
    }
    return first;
}

}  // namespace

bool Report::isRight() const {
    return std::ranges::all_of(errors, [&](double error) { return error <= tolerance; });
}

Report compare(const Interpreter& net, ScheduleConfig config, const std::vector<Tensor>& inputs,
               const std::vector<Tensor>& expected, std::optional<double> tolerance) {
    const std::vector<Interpreter::Port> ports = net.inputs();
    const std::vector<Interpreter::Port> outputs = net.outputs();
    if (inputs.size() != ports.size() || (!expected.empty() && expected.size() != outputs.size())) {
        fail(Fault::InvalidArgument, "the model has {} inputs and {} outputs, and the data {} and {}", ports.size(),
             outputs.size(), inputs.size(), expected.size());
    }
    for (size_t i = 0; i < ports.size(); ++i) {
        if (inputs[i].type() != static_cast<DataType>(ports[i].type)) {
            fail(Fault::InvalidArgument, "input \"{}\" must be {}, not {}", ports[i].name,
                 minnow::nameOf(ports[i].type), nameOf(inputs[i].type()));
        }
        config.shapes[ports[i].name] = inputs[i].sizes();
    }
    const Interpreter::SessionPointer session = net.createSession(config);
    for (size_t i = 0; i < ports.size(); ++i)
        toPublic(inputs[i]).copyToHostTensor(net.getSessionInput(session, ports[i].name.c_str()));
    net.runSession(session);

    const auto options = detail::toHandle(config);
    std::optional<Session> reference;
    if (expected.empty())
        reference.emplace(net.handle()->graph, std::vector<std::unique_ptr<Backend>>(), options->session).run(inputs);
    const bool isLow = session->info().precision == Precision::Low;
    Report report{deviceOf(*session), session->warnings(),
                  tolerance.value_or(toleranceFor(*net.handle()->graph, isLow))};
    for (size_t i = 0; i < outputs.size(); ++i) {
        report.errors.push_back(errorOf(*net.getSessionOutput(session, outputs[i].name.c_str())->handle()->tensor,
                                        reference ? reference->output(i) : expected[i]));
    }
    if (!report.isRight()) report.divergence = locate(*net.handle(), *options, inputs, report.tolerance);
    return report;
}

}  // namespace minnow::impl::cli
