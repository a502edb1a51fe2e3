#include "converter/mnn/importer.hpp"

#include <set>
#include <utility>

#include "converter/inputs.hpp"
#include "converter/mnn/fields.hpp"
#include "converter/mnn/scope.hpp"

namespace minnow::impl::mnn {
namespace {

/// The search for pinned batches is quadratic in the inputs, so a model with more goes without it.
constexpr int64_t kMaxBatches = 64;

/// This is an input of the model, with the sizes and the layout that the file declares.
struct Input {
    int64_t index;
    std::string name;
    const wire::Input* declared;
    /// MNN's converter writes 1 for a dynamic batch, and its runtime then accepts any batch size.
    bool takesAnyBatch;
};

std::string batchOf(const Input& input) { return *unnamedSize(input.name, 0).symbolName(); }

std::vector<Input> inputsOf(const wire::Net& net, const Options& options) {
    std::vector<Input> inputs;
    for (const wire::Op* op : entriesOf(net.ops())) {
        if (op->kind() != wire::Kind::Input || lengthOf(op->outputs()) == 0) continue;
        const std::string name = nameIn(net.tensor_names(), op->outputs()->Get(0));
        const wire::Input& declared = orEmpty(op->parameter_as_Input());
        const bool startsWithOne = lengthOf(declared.dims()) > 0 && declared.dims()->Get(0) == 1;
        inputs.push_back({op->outputs()->Get(0), name, &declared,
                          startsWithOne && net.usage() != wire::Usage::Static && !options.shapes.contains(name)});
    }
    return inputs;
}

/// Returns the model's output tensors. If the file names none, they are all the results that no op reads.
Sizes outputsOf(const wire::Net& net) {
    if (lengthOf(net.output_names()) == 0) {
        std::set<int64_t> unread;
        for (const wire::Op* op : entriesOf(net.ops())) {
            for (const int64_t input : numbersOf(op->inputs())) unread.erase(input);
            if (op->kind() == wire::Kind::Const || op->kind() == wire::Kind::Input) continue;
            for (const int64_t output : numbersOf(op->outputs())) unread.insert(output);
        }
        return {unread.begin(), unread.end()};
    }
    const std::vector<const flatbuffers::String*> names = entriesOf(net.tensor_names());
    Sizes indices;
    for (const flatbuffers::String* name : *net.output_names()) {
        indices.push_back(std::ranges::find(names, name->str(), textOf) - names.begin());
        if (indices.back() == std::ssize(names)) invalid("there is no tensor for its output \"{}\"", name->str());
    }
    return indices;
}

Graph lowerNet(Model& model, GraphBuilder& builder, const std::vector<Input>& inputs, const Options& options) {
    std::vector<DeclaredInput> declared;
    for (const Input& input : inputs) {
        Sizes sizes = numbersOf(input.declared->dims());
        if (input.takesAnyBatch) {
            sizes[0] = -1;
            model.batches[batchOf(input)] = 1;
        }
        about(formatted("input \"{}\"", input.name), [&] {
            expectKnownFields(*input.declared, model.file);
            declared.push_back(
                {input.name, {toDataType(input.declared->type()), resizableShape(input.name, sizes, options)}});
        });
    }
    const Vars values = addInputs(builder, declared, options);
    Scope scope(model, builder);
    for (size_t i = 0; i < inputs.size(); ++i) scope.define(inputs[i].index, {values[i], inputs[i].declared->order()});
    const Sizes outputs = outputsOf(model.net);
    Problems problems = scope.lowerOps(outputs);
    for (const int64_t index : outputs) {
        const std::string name = scope.nameOf(index);
        attempt(problems, name, "output", [&] { builder.output(name, scope.find(index).var.id()); });
    }
    expectNone(problems);
    return builder.finish();
}

/// Returns whether the graph's Reshapes allow a batch of 2, either for this input alone or for all dynamic batches
/// together.
bool fitsOtherBatch(const Graph& graph, const Input& input, const Bindings& ones) {
    Bindings alone = ones;
    alone[batchOf(input)] = 2;
    Bindings together = ones;
    for (auto& [name, size] : together) size = 2;
    return std::ranges::all_of(graph.nodes, [&](const Node& node) {
        if (!isA<Reshape>(node.op)) return true;
        const Dim lost = product(graph.values[node.inputs[0]].shape) - product(graph.resultOf(node).shape);
        // A data-dependent size has a question mark in its name, and may take any value.
        if (lost.text().find('?') != std::string::npos) return true;
        return lost.evaluate(ones) != 0 || lost.evaluate(alone) == 0 || lost.evaluate(together) == 0;
    });
}

/// Fixes each batch that the graph pins to 1, so that it gets the speed of static shapes. Returns whether there was
/// any.
bool fixPinnedBatches(const Graph& graph, std::vector<Input>& inputs, const Bindings& ones) {
    bool hasFixed = false;
    for (Input& input : inputs) {
        if (!input.takesAnyBatch || fitsOtherBatch(graph, input, ones)) continue;
        input.takesAnyBatch = false;
        hasFixed = true;
    }
    return hasFixed;
}

/// Prepares a retry after a failed import. It fixes the inputs that are lists of one element, such as a count or a
/// shape, or if there are none, all batches. Returns false if nothing was left to fix.
bool fixSomeBatches(std::vector<Input>& inputs) {
    const auto isList = [](const Input& input) { return input.takesAnyBatch && lengthOf(input.declared->dims()) == 1; };
    const bool hasLists = std::ranges::any_of(inputs, isList);
    const bool hasAny = std::ranges::any_of(inputs, &Input::takesAnyBatch);
    for (Input& input : inputs) input.takesAnyBatch = input.takesAnyBatch && hasLists && !isList(input);
    return hasAny;
}

bool isStripped(const wire::Op* op) {
    const wire::Convolution* conv = op->parameter_as_Convolution();
    const bool hasNone = op->kind() == wire::Kind::Im2Col || op->kind() == wire::Kind::Col2Im;
    return conv && !hasNone && lengthOf(op->inputs()) == 1 && lengthOf(conv->weights()) == 0 && !conv->encoded() &&
           !conv->integers() && lengthOf(conv->external()) == 0;
}

}  // namespace

Graph importModel(std::string_view file, const std::filesystem::path& path, const Options& options) {
    const auto* net = verifiedRoot<wire::Net>(file);
    if (!net || lengthOf(net->ops()) == 0) invalid("it is not an MNN model, or it is cut off or damaged");
    options.limits.expect(&ModelLimits::nodes, lengthOf(net->ops()));
    const bool lacksWeights = std::ranges::any_of(entriesOf(net->ops()), isStripped);
    if (lacksWeights && !options.seedsStrippedWeights)
        invalid("it is a benchmark model, whose weights were removed; only benchmark.out runs those");
    if (lacksWeights)
        options.warn(formatted("{} has no weights, so they are filled with seeded values", path.filename().string()));

    std::vector<Input> inputs = inputsOf(*net, options);
    for (bool looksForPins = std::ssize(inputs) <= kMaxBatches;;) {
        GraphBuilder builder(GraphBuilder::Weights::KeepQuantized, options.limits);
        builder.addFile(file.size());
        Model model{
            *net,
            file,
            {ExternalFiles(path, options.output, &builder), path.filename().string() + ".weight", lacksWeights}};
        try {
            Graph graph = lowerNet(model, builder, inputs, options);
            if (std::exchange(looksForPins, false) && fixPinnedBatches(graph, inputs, model.batches)) continue;
            if (!textOf(net->biz_code()).empty()) graph.metadata["bizCode"] = textOf(net->biz_code());
            return graph;
        } catch (const Error& error) {
            if (error.fault() == Fault::Limit || !fixSomeBatches(inputs)) throw;
        }
    }
}

}  // namespace minnow::impl::mnn
