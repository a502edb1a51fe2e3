// Lowers TFLite's control flow (IF, WHILE, STABLEHLO_CASE and composites) and its ops on resource variables. The
// variables that a subgraph writes become further outputs of its If or Loop.

#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

using Ids = Variables::Ids;

Variables& variablesOf(Operator& n) { return n.scope().model().variables; }

bool isHandle(Operator& n, size_t input) { return n.input(input).type() == wire::Type::RESOURCE; }

int64_t variableAt(Operator& n, size_t input) {
    const Constant handle = n.stored(input).constant();
    if (!isHandle(n, input) || !handle || handle->count() != 1)
        unsupported("input {} must be a handle that comes from a VAR_HANDLE", input);
    return handle->integer(0);
}

Ids writtenBy(Operator& n) {
    Sizes handles;
    for (size_t i = 0; i < n.inputCount(); ++i) handles.push_back(isHandle(n, i) ? variableAt(n, i) : -1);
    return variablesOf(n).writtenBy(n.table(), handles);
}

/// A Branch lowers one case into the graph that its `inputs` belong to. The first input is the selector, and the others
/// are its arguments.
using Branch = std::function<Vars(const Vars& inputs)>;

Branch callOf(Operator& n, int64_t subgraph) {
    return [&n, subgraph](const Vars& inputs) {
        return callSubgraph(n.scope().model(), subgraph, inputs[0].builder(), {inputs.begin() + 1, inputs.end()});
    };
}

/// Adds an If, with the `written` variables as further outputs. An If without any output is left out.
Vars choose(Operator& n, Var condition, const Vars& inputs, const Ids& written, const Branch& yes, const Branch& no) {
    if (n.outputCount() == 0 && written.empty()) return {};
    const auto bodyOf = [&](const Branch& lower) {
        return [&](Subgraph& graph) {
            const Vars own = graph(inputs);
            return variablesOf(n).inside(graph, written, [&] { return lower(own); });
        };
    };
    return variablesOf(n).write(written, branch(condition, bodyOf(yes), bodyOf(no)));
}

Results ifOp(Operator& n) {
    const auto& options = n.options<wire::If>();
    const Var condition = n[0];
    Vars inputs = n.storedInputs();
    inputs[0] = condition.integer(0);  // The branches need no copy of the condition.
    return choose(n, condition, inputs, writtenBy(n), callOf(n, options.yes()), callOf(n, options.no()));
}

/// The branch is found by a binary search of nested Ifs. An index that is out of range takes the last branch.
Results caseOp(Operator& n) {
    const Sizes branches = numbersOf(n.options<wire::Case>().branches());
    if (branches.empty()) invalid("it has no branch");
    const Ids written = writtenBy(n);
    const std::function<Branch(int64_t, int64_t)> among = [&](int64_t first, int64_t end) -> Branch {
        if (end - first == 1) return callOf(n, branches[first]);
        return [&, first, end](const Vars& inputs) {
            const int64_t middle = (first + end) / 2;
            const Var index = toInteger(inputs[0]);
            return choose(n, 0 <= index && index < index.integer(middle), inputs, written, among(first, middle),
                          among(middle, end));
        };
    };
    if (!n.has(0)) invalid("it has no index");
    return among(0, std::ssize(branches))(n.storedInputs());
}

/// A value that the body returns unchanged is not carried, so that weights and handles stay constants. The variables
/// that the loop writes are carried after the other values.
Results whileOp(Operator& n) {
    Model& model = n.scope().model();
    const auto& options = n.options<wire::While>();
    const wire::Subgraph& body = entryOf(model.root.subgraphs(), options.body(), "subgraph");
    const Sizes before = numbersOf(body.inputs());
    const Sizes after = numbersOf(body.outputs());
    Vars values = n.storedInputs();
    if (before.size() != values.size() || after.size() != values.size())
        invalid("its body must take and give its {} values", values.size());
    const auto goesOn = [&](GraphBuilder& builder, const Vars& state) {
        const Vars answer = callSubgraph(model, options.condition(), builder, state);
        if (answer.size() != 1) invalid("its condition must give one value");
        return toScalar(answer[0]);
    };
    const Var starts = goesOn(n.scope().builder(), values);

    std::vector<size_t> changing;
    Vars carried;
    for (size_t i = 0; i < values.size(); ++i) {
        if (before[i] == after[i] || isHandle(n, i)) continue;
        changing.push_back(i);
        carried.push_back(values[i]);
    }
    const Ids written = writtenBy(n);
    std::ranges::copy(model.variables.read(written), std::back_inserter(carried));
    if (carried.empty()) return values;
    const auto iterate = [&](Subgraph& graph) {
        Vars state;
        size_t input = 0;
        for (size_t i = 0; i < values.size(); ++i)
            state.push_back(std::ranges::binary_search(changing, i) ? graph.input(++input) : graph(values[i]));
        for (const int64_t id : written) model.variables.write(id, graph.input(++input));
        const Vars next = callSubgraph(model, options.body(), graph.builder(), state);
        for (size_t i = 0; i < values.size(); ++i) {
            if (isHandle(n, i) && (!next[i].constant() || next[i].constant()->integers() != Sizes{variableAt(n, i)}))
                unsupported("its body must hand on each handle as it is");
        }
        Vars outputs{goesOn(graph.builder(), next)};
        for (const size_t i : changing) outputs.push_back(next[i]);
        return outputs;
    };
    const Vars results =
        model.variables.write(written, loop(starts.integer(kEnd), starts, carried, {}, [&](Subgraph& graph) {
                                  return model.variables.inside(graph, written, [&] { return iterate(graph); });
                              }));
    for (size_t i = 0; i < changing.size(); ++i) values[changing[i]] = results[i];
    return values;
}

Results callComposite(Operator& n) {
    const int64_t subgraph = n.options<wire::Composite>().subgraph();
    return callSubgraph(n.scope().model(), subgraph, n.scope().builder(), n.storedInputs());
}

Results callOnce(Operator& n) {
    const int64_t subgraph = n.options<wire::CallOnce>().subgraph();
    variablesOf(n).initialize([&] { callSubgraph(n.scope().model(), subgraph, n.scope().builder(), {}); });
    return Vars{};
}

Results varHandle(Operator& n) {
    GraphBuilder& builder = n.scope().builder();
    return Var(builder, builder.integers({variablesOf(n).idOf(n.options<wire::VarHandle>())}));
}

Results assignVariable(Operator& n) {
    variablesOf(n).write(variableAt(n, 0), n.stored(1));
    return Vars{};
}

}  // namespace

const Lowerings kControlOps = {
    {"ASSIGN_VARIABLE", assignVariable},
    {"CALL_ONCE", callOnce},
    {"IF", ifOp},
    {"READ_VARIABLE", [](Operator& n) -> Results { return variablesOf(n).read(variableAt(n, 0)); }},
    {"STABLEHLO_CASE", caseOp},
    {"STABLEHLO_COMPOSITE", callComposite},
    {"VAR_HANDLE", varHandle},
    {"WHILE", whileOp},
};

}  // namespace minnow::impl::tflite
