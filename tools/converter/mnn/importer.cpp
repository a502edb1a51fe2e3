#include "converter/mnn/importer.hpp"

#include <set>
#include <utility>

#include "converter/inputs.hpp"
#include "converter/mnn/ops/ops.hpp"
#include "converter/problems.hpp"

namespace minnow::impl::mnn {
namespace {

std::string kindOf(const wire::Op& op) {
    if (const wire::Extra* extra = op.parameter_as_Extra()) return textOf(extra->name());
    const std::string name = EnumNameKind(op.kind());
    return name.empty() ? formatted("op {}", static_cast<int>(op.kind())) : name;
}

const Lowering& findLowering(wire::Kind kind) {
    for (const auto table : kOpFamilies) {
        const auto found = std::ranges::find(table(), kind, &Lowering::kind);
        if (found != table().end()) return *found;
    }
    unsupported("the op is not supported");
}

class Importer {
public:
    Importer(const wire::Net& net, GraphBuilder& builder, Weights weights, const Options& options)
        : net_(net), builder_(builder), weights_(std::move(weights)), options_(options) {}

    Graph run() {
        defineInputs();
        for (const wire::Op* op : entriesOf(net_.ops())) {
            if (op->kind() == wire::Kind::Input) continue;
            const Sizes outputs = numbersOf(op->outputs());
            const std::string name =
                textOf(op->name()).empty() && !outputs.empty() ? nameOf(outputs[0]) : textOf(op->name());
            builder_.setNames({name});
            for (const int64_t input : numbersOf(op->inputs())) unread_.erase(input);
            if (op->kind() != wire::Kind::Const) unread_.insert(outputs.begin(), outputs.end());
            if (attempt(problems_, name, kindOf(*op), [&] { lower(*op); })) continue;
            for (const int64_t output : outputs) values_[output].reset();
        }
        for (const int64_t index : outputIndices())
            attempt(problems_, nameOf(index), "output", [&] { builder_.output(nameOf(index), find(index).var.id()); });
        expectNone(problems_);
        return builder_.finish();
    }

private:
    std::string nameOf(int64_t index) const {
        return index >= 0 && index < lengthOf(net_.tensor_names()) ? net_.tensor_names()->Get(index)->str()
                                                                   : formatted("tensor{}", index);
    }

    const Ordered& find(int64_t index) const {
        const auto found = values_.find(index);
        if (found == values_.end()) invalid("nothing before it computes \"{}\"", nameOf(index));
        if (!found->second) throw Spoiled{};
        return *found->second;
    }

    void defineInputs() {
        std::vector<const wire::Op*> ops = entriesOf(net_.ops());
        std::erase_if(
            ops, [](const wire::Op* op) { return op->kind() != wire::Kind::Input || lengthOf(op->outputs()) == 0; });
        std::vector<DeclaredInput> inputs;
        for (const wire::Op* op : ops) {
            const wire::Input& input = orEmpty(op->parameter_as_Input());
            const std::string name = nameOf(op->outputs()->Get(0));
            const DataType type = about(formatted("input \"{}\"", name), [&] { return toDataType(input.type()); });
            inputs.push_back({name, {type, resizableShape(name, numbersOf(input.dims()), options_)}});
        }
        const Vars values = addInputs(builder_, inputs, options_);
        for (size_t i = 0; i < ops.size(); ++i)
            values_[ops[i]->outputs()->Get(0)] = Ordered{values[i], orEmpty(ops[i]->parameter_as_Input()).order()};
    }

    void lower(const wire::Op& op) {
        const Lowering& lowering = findLowering(op.kind());
        std::vector<Ordered> inputs;
        for (const int64_t index : numbersOf(op.inputs())) inputs.push_back(find(index));
        // An activation goes before the reshapes, where it can fuse.
        const bool isActivation = op.kind() == wire::Kind::ReLU || op.kind() == wire::Kind::ReLU6;
        std::optional<Var> shaped;
        if (isActivation && inputs.size() == 1 && inputs[0].shortcuts.unshaped)
            shaped = std::exchange(inputs[0].var, *inputs[0].shortcuts.unshaped);
        Operator source(op, std::move(inputs), builder_, weights_);
        Vars results = lowering.lower(source).values;
        if (shaped) results[0] = reshape(source.shortcuts.unshaped.emplace(results[0]), {shaped->sizes()});
        const Sizes outputs = numbersOf(op.outputs());
        if (results.size() < outputs.size()) unsupported("output {} is not supported", results.size());
        for (size_t i = 0; i < outputs.size(); ++i) {
            const bool isInt32 = results[i].type() == DataType::Int64 || results[i].type() == DataType::Bool;
            values_[outputs[i]] =
                Ordered{isInt32 ? cast(results[i], DataType::Int32) : results[i], source.order, source.shortcuts};
            builder_.name(nameOf(outputs[i]), values_[outputs[i]]->var.id());
        }
    }

    /// A file that names none gives each result that nothing reads.
    Sizes outputIndices() const {
        if (lengthOf(net_.output_names()) == 0) return {unread_.begin(), unread_.end()};
        const std::vector<const flatbuffers::String*> names = entriesOf(net_.tensor_names());
        Sizes indices;
        for (const flatbuffers::String* name : *net_.output_names()) {
            indices.push_back(std::ranges::find(names, name->str(), textOf) - names.begin());
            if (indices.back() == std::ssize(names)) invalid("there is no tensor for its output \"{}\"", name->str());
        }
        return indices;
    }

    const wire::Net& net_;
    GraphBuilder& builder_;
    Weights weights_;
    const Options& options_;
    std::map<int64_t, std::optional<Ordered>> values_;  ///< Empty for the result of an op that has failed.
    std::set<int64_t> unread_;
    Problems problems_;
};

bool isStripped(const wire::Op* op) {
    const wire::Convolution* conv = op->parameter_as_Convolution();
    const bool hasNone = op->kind() == wire::Kind::Im2Col || op->kind() == wire::Kind::Col2Im;
    return conv && !hasNone && lengthOf(op->inputs()) == 1 && lengthOf(conv->weights()) == 0 && !conv->coded() &&
           !conv->old_integers() && lengthOf(conv->external()) == 0;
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
    GraphBuilder builder(GraphBuilder::Weights::KeepNarrow, options.limits);
    builder.addFile(file.size());
    Graph graph = Importer(*net, builder, Weights(builder, path, options.output, lacksWeights), options).run();
    if (!textOf(net->biz_code()).empty()) graph.metadata["bizCode"] = textOf(net->biz_code());
    return graph;
}

}  // namespace minnow::impl::mnn
