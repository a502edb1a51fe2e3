#include "converter/tflite/importer.hpp"

#include "converter/inputs.hpp"
#include "converter/tflite/operators.hpp"
#include "converter/tflite/scope.hpp"
#include "converter/tflite/tensors.hpp"

namespace minnow::impl::tflite {
namespace {

using Aliases = flatbuffers::Vector<flatbuffers::Offset<wire::Alias>>;

/// Returns the signature that the user has named. Otherwise it returns an empty one, which selects the first subgraph.
const wire::Signature& chooseSignature(const wire::Model& root, const Options& options) {
    const std::vector<const wire::Signature*> all = entriesOf(root.signatures());
    const auto keyOf = [](const wire::Signature* signature) { return textOf(signature->key()); };
    const std::string keys = all.empty() ? "none" : joined(all, ", ", keyOf);
    if (options.signature.empty()) {
        if (all.size() > 1)
            options.warn(
                formatted("the first subgraph is used; `convert --signature` (in Python, `signature`) takes {}", keys));
        return orEmpty<wire::Signature>(nullptr);
    }
    const auto found = std::ranges::find(all, options.signature, keyOf);
    if (found == all.end())
        fail(Fault::InvalidArgument, "it has no signature \"{}\"; it has {}", options.signature, keys);
    return **found;
}

/// Returns the tensor's names in the signature, or else its own name. A signature may give one result two names.
std::vector<std::string> namesOf(const Scope& scope, int64_t index, const Aliases* aliases) {
    std::vector<std::string> names;
    for (const wire::Alias* alias : entriesOf(aliases)) {
        if (alias->tensor() == index) names.push_back(textOf(alias->name()));
    }
    return names.empty() ? std::vector{scope.nameOf(index)} : names;
}

/// Counts a subgraph's nodes with all calls expanded, to check the limits before any work is done. A few subgraphs that
/// call each other can stand for any number of nodes.
int64_t countNodes(const wire::Model& root, int64_t subgraph, const ModelLimits& limits,
                   std::map<int64_t, int64_t>& counts, int depth = 0) {
    limits.expect(&ModelLimits::nesting, depth);
    const auto [entry, isNew] = counts.try_emplace(subgraph, -1);
    if (!isNew && entry->second < 0) invalid("subgraph {} calls itself", subgraph);
    if (!isNew) return entry->second;
    int64_t total = 0;
    for (const wire::Operator* op : entriesOf(entryOf(root.subgraphs(), subgraph, "subgraph").operators())) {
        for (const int64_t inner : subgraphsOf(*op)) total += 1 + countNodes(root, inner, limits, counts, depth + 1);
        limits.expect(&ModelLimits::nodes, ++total);
    }
    return entry->second = total;
}

void recordQuantParams(const wire::Tensor& tensor, const std::string& name,
                       std::map<std::string, std::string>& metadata) {
    const wire::Quantization& params = orEmpty(tensor.quantization());
    if (!isQuantized(tensor) || lengthOf(params.scale()) != 1) return;
    metadata[name + ".scale"] = formatted("{}", params.scale()->Get(0));
    metadata[name + ".zero_point"] = lengthOf(params.zero_point()) > 0 ? joined(numbersOf(params.zero_point())) : "0";
}

}  // namespace

Graph importModel(std::string_view file, const Options& options) {
    if (file.size() < 8 || file.substr(4, 4) != "TFL3") invalid("it is not a TFLite model");
    const auto* root = verifiedRoot<wire::Model>(file);
    if (!root) invalid("it is cut off or damaged");
    const wire::Signature& signature = chooseSignature(*root, options);
    std::map<int64_t, int64_t> counts;
    countNodes(*root, signature.subgraph(), options.limits, counts);
    GraphBuilder builder(GraphBuilder::Weights::KeepQuantized, options.limits);
    builder.addFile(file.size());
    Model model{*root, file, options, Variables(*root, signature.subgraph(), builder, options.exposesState)};
    Scope scope(model, signature.subgraph(), builder);
    std::map<std::string, std::string> metadata;

    std::vector<DeclaredInput> inputs;
    for (const int64_t index : numbersOf(scope.graph().inputs())) {
        const wire::Tensor& tensor = scope.tensor(index);
        const std::string name = namesOf(scope, index, signature.inputs())[0];
        DataType type{};
        if (!attempt(model.problems, name, "input", [&] { type = toDataType(tensor.type()); })) scope.poison(index);
        inputs.push_back({name, {type, resizableShape(name, signatureOf(tensor), options)}});
        recordQuantParams(tensor, name, metadata);
    }
    const Vars values = addInputs(builder, inputs, options);
    for (size_t i = 0; i < values.size(); ++i) model.variables.addInput(inputs[i].name, values[i]);
    Vars results;
    attempt(model.problems, "outputs", "subgraph", [&] { results = scope.lower(values); });
    expectNone(model.problems);

    const Sizes outputs = numbersOf(scope.graph().outputs());
    for (size_t i = 0; i < outputs.size(); ++i) {
        for (const std::string& name : namesOf(scope, outputs[i], signature.outputs())) {
            builder.output(name, results.at(i).id());
            recordQuantParams(scope.tensor(outputs[i]), name, metadata);
        }
    }
    model.variables.finish();
    Graph graph = builder.finish();
    graph.metadata = std::move(metadata);
    return graph;
}

}  // namespace minnow::impl::tflite
