#include "converter/lowering/control_flow.hpp"
#include "converter/tflite/ops/ops.hpp"
#include "converter/tflite/tensors.hpp"

namespace minnow::impl::tflite {
namespace {

Results ifOp(Operator& n) {
    const auto bodyOf = [&](int64_t subgraph) {
        return [&n, subgraph](Subgraph& graph) {
            Vars arguments = n.storedInputs();
            arguments.erase(arguments.begin());
            std::ranges::transform(arguments, arguments.begin(), std::ref(graph));
            return callSubgraph(n.scope().model(), subgraph, graph.builder(), arguments);
        };
    };
    return branch(n[0], bodyOf(n.options<wire::If>().yes()), bodyOf(n.options<wire::If>().no()));
}

/// A value that the body hands on untouched is not carried, so that weights stay constants.
Results whileOp(Operator& n) {
    Model& model = n.scope().model();
    const auto& options = n.options<wire::While>();
    const wire::Subgraph& body = entryOf(model.root.subgraphs(), options.body(), "subgraph");
    const Sizes before = numbersOf(body.inputs());
    const Sizes after = numbersOf(body.outputs());
    Vars values = n.storedInputs();
    if (values.empty() || before.size() != values.size() || after.size() != values.size())
        invalid("its body must take and give its {} values", values.size());
    std::vector<size_t> changing;
    Vars carried;
    for (size_t i = 0; i < values.size(); ++i) {
        if (before[i] == after[i]) continue;
        changing.push_back(i);
        carried.push_back(values[i]);
    }
    const auto goesOn = [&](const Vars& state) {
        const Vars answer = callSubgraph(model, options.condition(), state[0].builder(), state);
        if (answer.size() != 1) invalid("its condition must give one value");
        return toScalar(answer[0]);
    };
    const Vars results = loop(values[0].integer(kEnd), goesOn(values), carried, {}, [&](Subgraph& graph) {
        Vars state;
        size_t input = 0;
        for (size_t i = 0; i < values.size(); ++i)
            state.push_back(before[i] == after[i] ? graph(values[i]) : graph.input(++input));
        state = callSubgraph(model, options.body(), graph.builder(), state);
        Vars outputs{goesOn(state)};
        for (const size_t i : changing) outputs.push_back(state[i]);
        return outputs;
    });
    for (size_t i = 0; i < changing.size(); ++i) values[changing[i]] = results[i];
    return values;
}

Results composite(Operator& n) {
    const int64_t subgraph = orEmpty(n.table().more_options_as_Composite()).subgraph();
    return callSubgraph(n.scope().model(), subgraph, n.scope().builder(), n.storedInputs());
}

Results callOnce(Operator& n) {
    Model& model = n.scope().model();
    model.variables.isStarting = true;
    callSubgraph(model, n.options<wire::CallOnce>().subgraph(), n.scope().builder(), {});
    model.variables.isStarting = false;
    return Vars{};
}

Results varHandle(Operator& n) {
    const auto& options = n.options<wire::VarHandle>();
    n.scope().variableOf(n.outputIndex()) = textOf(options.container()) + textOf(options.name());
    return Vars{};
}

std::string variableOf(Operator& n) {
    const std::string& name = n.scope().variableOf(n.indexOf(0));
    if (name.empty()) unsupported("its variable must come from a VAR_HANDLE with a name, in the same subgraph");
    return name;
}

Results readVariable(Operator& n) {
    return n.scope().model().variables.read(n.scope().builder(), variableOf(n), toDataType(n.output().type()),
                                            numbersOf(n.output().shape()));
}

Results assignVariable(Operator& n) {
    n.scope().model().variables.write(variableOf(n), n.stored(1));
    return Vars{};
}

constexpr Lowering kLowerings[] = {
    {"ASSIGN_VARIABLE", assignVariable}, {"CALL_ONCE", callOnce},   {"IF", ifOp},       {"READ_VARIABLE", readVariable},
    {"STABLEHLO_COMPOSITE", composite},  {"VAR_HANDLE", varHandle}, {"WHILE", whileOp},
};

}  // namespace

Lowerings controlOps() { return kLowerings; }

}  // namespace minnow::impl::tflite
