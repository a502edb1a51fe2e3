// Lowers MNN's control flow: If, and the two forms of While that have subgraphs. One form is ONNX's Loop, and the other
// is TensorFlow's, which has a second subgraph for its condition.

#include "converter/mnn/scope.hpp"

namespace minnow::impl::mnn {
namespace {

using Values = std::vector<MnnTensor>;
using Names = std::vector<std::string>;

Var holds(Var condition) { return 0 < toScalar(condition); }

/// Returns `var` with the layout and quantization of x. It stands for the same tensor in another graph.
MnnTensor as(const MnnTensor& x, Var var) { return {var, x.order, {}, x.quantization, false, x.isBlank}; }

Names textsOf(const TensorNames* list) {
    Names names;
    for (const flatbuffers::String* name : entriesOf(list)) names.push_back(name->str());
    return names;
}

Names namesOf(const wire::Subgraph& graph, const flatbuffers::Vector<int32_t>* tensors) {
    Names names;
    for (const int64_t index : numbersOf(tensors)) names.push_back(nameIn(graph.tensor_names(), index));
    return names;
}

/// This maps the names in a subgraph to their tensors.
using Named = std::map<std::string, MnnTensor>;

const MnnTensor& lookUp(const Named& values, const std::string& name) {
    const auto found = values.find(name);
    if (found == values.end()) invalid("nothing gives the subgraph's tensor \"{}\" a value", name);
    return found->second;
}

/// Returns each input of the op under all of its aliases.
Named aliased(Operator& n, const flatbuffers::Vector<flatbuffers::Offset<wire::Names>>* aliases) {
    const Values inputs = n.inputsFrom(0);
    if (lengthOf(aliases) > std::ssize(inputs)) invalid("input {} is missing", inputs.size());
    Named values;
    for (int64_t i = 0; i < lengthOf(aliases); ++i) {
        for (const std::string& name : textsOf(aliases->Get(i)->names())) values.insert_or_assign(name, inputs[i]);
    }
    return values;
}

/// Lowers `callee` into `graph`, and returns its outputs. Each input is looked up in `inner`, whose values belong to
/// `graph`, or else captured from `outer`.
Named callByName(Operator& n, const wire::Subgraph& callee, Subgraph& graph, const Named& outer,
                 const Named& inner = {}) {
    Values arguments;
    for (const std::string& name : namesOf(callee, callee.inputs()))
        arguments.push_back(inner.contains(name) ? inner.at(name) : captured(graph, lookUp(outer, name)));
    const Values results = n.scope().call(callee, graph.builder(), arguments);
    const Names names = namesOf(callee, callee.outputs());
    Named outputs;
    for (size_t i = 0; i < names.size(); ++i) outputs.insert_or_assign(names[i], results[i]);
    return outputs;
}

/// Each output has a name in each of the two branches.
Results ifOp(Operator& n) {
    const auto& p = n.parameter<wire::If>();
    const Named inputs = aliased(n, p.inputs());
    Values outputs;
    const auto side = [&](const flatbuffers::String* name, int64_t which) {
        return [&, name, which](Subgraph& graph) {
            const Named results = callByName(n, n.scope().subgraph(name), graph, inputs);
            Values own;
            for (const wire::Names* pair : entriesOf(p.outputs()))
                own.push_back(lookUp(results, entryOf(pair->names(), which, "name for the output of branch").str()));
            outputs = own;
            return varsOf(own);
        };
    };
    const Vars results = branch(holds(n[0]), side(p.yes(), 0), side(p.no(), 1));
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = as(outputs[i], results.at(i));
    return n.give(outputs);
}

/// An Iteration takes the carried values. It returns whether to continue, the new carried values, and the slices to
/// stack.
using Iteration = std::function<Values(Subgraph& graph, Var index, const Values& carried)>;

/// A body throws this once it knows the element type and shape of a carried tensor array. The loop is then lowered
/// again, with an initial array of that shape.
struct ElementsKnown {
    size_t index;
    DataType type;
    Shape shape;  ///< This is the shape of the whole array.
};

/// Returns an array of `length` elements that are zeros. Each dynamic size of an element must be a size of one of the
/// op's inputs.
Var startingArray(Operator& n, Var length, const ElementsKnown& known) {
    Vars shape{length};
    for (const Dim& size : std::span(known.shape).subspan(1)) {
        std::optional<Var> found = size.isNumber() ? std::optional(length.integers({size.number()})) : std::nullopt;
        for (const Var& input : n.inputs()) {
            for (int64_t axis = 0; !found && axis < input.rank(); ++axis) {
                if (input.shape()[axis] == size) found = input.size(axis);
            }
        }
        if (!found) unsupported("the elements of a tensor array have a size that is known only inside the loop");
        shape.push_back(*found);
    }
    return expand(cast(length.scalar(0), known.type), shape);
}

/// Builds a loop, and returns the final carried values, then the stacked slices. A single iteration is inlined.
Values iterate(Operator& n, Var limit, Var goesOn, Values carried, const Iteration& iteration) {
    Values last;
    const Body body = [&](Subgraph& graph) {
        Values own;
        for (size_t i = 0; i < carried.size(); ++i) own.push_back(as(carried[i], graph.input(1 + i)));
        last = iteration(graph, cast(graph.input(0), DataType::Int32), own);
        if (last.size() <= carried.size()) invalid("the body has too few outputs");
        for (size_t i = 0; i < carried.size(); ++i) {
            const MnnTensor& next = last[1 + i];
            if (carried[i].isBlank && !next.isBlank && next.var.rank() > 0)
                throw ElementsKnown{i, next.var.type(), next.var.shape()};
        }
        Vars outputs = varsOf(last);
        outputs[0] = holds(outputs[0]);
        return outputs;
    };
    const auto isOne = [](Var x) { return x.constant() && x.constant()->integer(0) == 1; };
    const Body once = [&](Subgraph& graph) {
        const Vars outputs = body(graph);
        return Vars(outputs.begin() + 1, outputs.end());
    };
    for (;;) {
        try {
            const Vars results = isOne(limit) && isOne(goesOn) ? repeat(limit, varsOf(carried), {}, once)
                                                               : loop(limit, goesOn, varsOf(carried), {}, body);
            Values outputs;
            for (size_t i = 0; i < results.size(); ++i) outputs.push_back(as(last[1 + i], results[i]));
            return outputs;
        } catch (const ElementsKnown& known) {
            MnnTensor& array = carried[known.index];
            array = {startingArray(n, array.var.size(0), known), array.order};
        }
    }
}

/// Lowers ONNX's form of While. The inputs are the maximum iteration count, a condition and the carried values, and the
/// body's inputs match them. MNN's converter carries everything that the body reads from outside. A value that the body
/// returns unchanged is captured here instead.
Results countedLoop(Operator& n, const wire::Subgraph& body) {
    const Sizes takes = numbersOf(body.inputs());
    const Sizes gives = numbersOf(body.outputs());
    const Values inputs = n.inputsFrom(2);
    if (takes.size() != 2 + inputs.size() || gives.size() <= inputs.size())
        invalid("the body does not fit its {} inputs", inputs.size());
    const auto changes = [&](size_t i) { return i >= inputs.size() || takes[2 + i] != gives[1 + i]; };
    Values carried;
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (changes(i)) carried.push_back(inputs[i]);
    }
    const Values results =
        iterate(n, toScalar(toInteger(n[0])), holds(n[1]), carried, [&](Subgraph& graph, Var index, const Values& own) {
            Values arguments{{index, wire::Order::NCHW}, {index.scalar(1), wire::Order::NCHW}};
            for (size_t i = 0, next = 0; i < inputs.size(); ++i)
                arguments.push_back(changes(i) ? own[next++] : captured(graph, inputs[i]));
            const Values all = n.scope().call(body, graph.builder(), arguments);
            Values kept{all[0]};
            for (size_t i = 0; i + 1 < all.size(); ++i) {
                if (changes(i)) kept.push_back(all[1 + i]);
            }
            return kept;
        });
    Values outputs;
    for (size_t i = 0, next = 0; i + 1 < gives.size(); ++i) outputs.push_back(changes(i) ? results[next++] : inputs[i]);
    return n.give(outputs);
}

/// Lowers TensorFlow's form of While. Each update names an output of the body, and the input of either subgraph that it
/// becomes. An output of the op names one side of an update, or an input.
Results conditionalLoop(Operator& n, const wire::Subgraph& condition, const wire::Subgraph& body) {
    const auto& p = n.parameter<wire::While>();
    Named values = aliased(n, p.inputs());
    Names sources;
    Names targets;
    Values carried;
    for (const wire::Names* update : entriesOf(p.updates())) {
        sources.push_back(entryOf(update->names(), 0, "name of an update").str());
        targets.push_back(entryOf(update->names(), 1, "name of an update").str());
        carried.push_back(lookUp(values, targets.back()));
    }
    const auto check = [&](Subgraph& graph, const Named& inner) {
        const Names names = namesOf(condition, condition.outputs());
        if (names.empty()) invalid("the condition has no output");
        return lookUp(callByName(n, condition, graph, values, inner), names[0]);
    };
    Subgraph here(n.builder(), {});
    const Var goesOn = holds(check(here, {}).var);
    const Values results =
        iterate(n, goesOn.integer(kEnd), goesOn, carried, [&](Subgraph& graph, Var /*index*/, const Values& own) {
            Named inner;
            for (size_t i = 0; i < own.size(); ++i) inner.insert_or_assign(targets[i], own[i]);
            const Named outputs = callByName(n, body, graph, values, inner);
            Values next;
            for (size_t i = 0; i < own.size(); ++i)
                inner.insert_or_assign(targets[i], next.emplace_back(lookUp(outputs, sources[i])));
            next.insert(next.begin(), check(graph, inner));
            return next;
        });
    for (const Names* names : {&sources, &targets}) {
        for (size_t i = 0; i < results.size(); ++i) values.insert_or_assign((*names)[i], results[i]);
    }
    Values outputs;
    for (const std::string& name : textsOf(p.outputs())) outputs.push_back(lookUp(values, name));
    return n.give(outputs);
}

Results whileOp(Operator& n) {
    if (n.table().parameter_as_RegionLoop()) return regionLoop(n);
    const auto& p = n.parameter<wire::While>();
    const wire::Subgraph& body = n.scope().subgraph(p.body());
    return textOf(p.condition()).empty() ? countedLoop(n, body)
                                         : conditionalLoop(n, n.scope().subgraph(p.condition()), body);
}

}  // namespace

const Lowerings kControlOps = {{Kind::If, ifOp}, {Kind::While, whileOp}};

MnnTensor captured(Subgraph& graph, const MnnTensor& outer) {
    const Var x = outer.var;
    const std::optional<std::vector<Dim>> sizes = x.builder()[x.id()].elements;
    const auto isSize = [](const Dim& size) { return size.isNonNegative() && !size.dependsOnElements(); };
    if (x.constant() || x.rank() != 1 || !sizes || sizes->empty() || !std::ranges::all_of(*sizes, isSize))
        return as(outer, graph(x));
    Vars parts;
    for (int64_t i = 0; i < std::ssize(*sizes); ++i) {
        const Var size = toInteger(at(x, i));
        parts.push_back(size.constant() ? graph(size) : graph(iota(size)).size(0));
    }
    return as(outer, cast(concat(parts), x.type()));
}

}  // namespace minnow::impl::mnn
