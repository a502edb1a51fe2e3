#include "converter/mnn/scope.hpp"

#include <utility>

#include "converter/mnn/fields.hpp"

namespace minnow::impl::mnn {
namespace {

std::string kindOf(const wire::Op& op) {
    if (const wire::Extra* extra = op.parameter_as_Extra()) return textOf(extra->name());
    const std::string name = EnumNameKind(op.kind());
    return name.empty() ? formatted("op {}", static_cast<int>(op.kind())) : name;
}

const Lowering& findLowering(wire::Kind kind) {
    for (const Lowerings* table : kOpFamilies) {
        const auto found = std::ranges::find(*table, kind, &Lowering::kind);
        if (found != table->end()) return *found;
    }
    unsupported("the op is not supported");
}

}  // namespace

std::string nameIn(const TensorNames* names, int64_t index) {
    return index >= 0 && index < lengthOf(names) ? names->Get(index)->str() : formatted("tensor{}", index);
}

GraphBuilder& Operator::builder() const { return scope_.builder(); }

Weights& Operator::weights() const { return scope_.weights(); }

std::vector<MnnTensor> Operator::inputsFrom(size_t first) const {
    read_ = inputs_.size();
    return {inputs_.begin() + static_cast<int64_t>(std::min(first, inputs_.size())), inputs_.end()};
}

void Operator::expectInputsRead() const {
    if (read_ < inputs_.size()) unsupported("input {} is not supported", read_);
}

Vars Operator::give(std::vector<MnnTensor> results) {
    given_ = std::move(results);
    return varsOf(given_);
}

MnnTensor Operator::described(Var result, size_t index) const {
    if (index < given_.size()) return given_[index];
    const bool isInt32 = result.type() == DataType::Int64 || result.type() == DataType::Bool;
    return {isInt32 ? cast(result, DataType::Int32) : result, order, shortcuts};
}

template <class Table>
Scope::Scope(Model& model, GraphBuilder& builder, const Table& graph, int depth)
    : model_(model),
      builder_(builder),
      weights_(builder, model.weights),
      ops_(entriesOf(graph.ops())),
      names_(graph.tensor_names()),
      depth_(depth) {
    builder.limits().expect(&ModelLimits::nesting, depth);
    for (const wire::Description* description : entriesOf(graph.descriptions()))
        descriptions_[description->index()] = description;
}

Scope::Scope(Model& model, GraphBuilder& builder) : Scope(model, builder, model.net, 0) {}

void Scope::define(int64_t index, MnnTensor value) {
    if (const wire::Quantization* own = quantizationOf(descriptionOf(index))) value.quantization = own;
    values_[index] = std::move(value);
}

const MnnTensor& Scope::find(int64_t index) const {
    const auto found = values_.find(index);
    if (found == values_.end()) invalid("nothing before it computes \"{}\"", nameOf(index));
    if (!found->second) throw Poisoned{};
    return *found->second;
}

std::optional<bool> Scope::isOne(Var x, int64_t axis) const {
    constexpr size_t kMaxForkedSizes = 3;
    const Dim size = x.shape()[axis];
    if (size.isNumber() || (size - 2).isNonNegative()) return size == 1;
    if (const auto known = ones_.find(size.text()); known != ones_.end()) return known->second;
    if (depth_ > 0 || ones_.size() >= kMaxForkedSizes) return std::nullopt;
    throw SizeFork{size.text(), equal(x.size(axis), 1)};
}

/// Lowers the main graph's ops from `first` on into both sides of an If, whose results become the `outputs`. Returns
/// whether both sides succeeded.
bool Scope::lowerBothSides(const SizeFork& fork, const Sizes& outputs, size_t first) {
    Sizes needed = outputs;
    for (const wire::Op* op : std::span(ops_).subspan(first))
        std::ranges::copy(numbersOf(op->inputs()), std::back_inserter(needed));
    const auto sideOf = [&](bool isOne) {
        return [&, isOne](Subgraph& side) {
            Scope scope(model_, side.builder());
            scope.ones_ = ones_;
            scope.ones_[fork.size] = isOne;
            for (const int64_t index : needed) {
                if (has(index) && !scope.has(index)) scope.define(index, captured(side, find(index)));
            }
            if (!scope.lowerOps(outputs, first).empty()) unsupported("one side cannot be lowered");
            Vars results;
            for (const int64_t index : outputs) results.push_back(scope.find(index).var);
            return results;
        };
    };
    Problems ignored;
    return attempt(ignored, fork.size, "If", [&] {
        const Vars results = branch(fork.isOne, sideOf(true), sideOf(false), true);
        for (size_t i = 0; i < outputs.size(); ++i) define(outputs[i], {results[i], wire::Order::NCHW});
    });
}

Problems Scope::lowerOps(const Sizes& outputs, size_t first) {
    Problems problems;
    for (size_t i = first; i < ops_.size();) {
        const wire::Op& op = *ops_[i];
        const Sizes results = numbersOf(op.outputs());
        const std::string name = textOf(op.name()).empty() && !results.empty() ? nameOf(results[0]) : textOf(op.name());
        builder_.setNames({name});
        try {
            if (op.kind() != wire::Kind::Input && !attempt(problems, name, kindOf(op), [&] { lower(op); })) {
                for (const int64_t result : results) values_[result].reset();
            }
            ++i;
        } catch (const SizeFork& fork) {
            if (lowerBothSides(fork, outputs, i)) break;
            ones_[fork.size] = std::nullopt;
        }
    }
    return problems;
}

void Scope::lower(const wire::Op& op) {
    const Lowering& lowering = findLowering(op.kind());
    expectKnownParameter(op, model_.file);
    const Sizes outputs = numbersOf(op.outputs());
    std::vector<MnnTensor> inputs;
    // A static model passes a loop its scratch tensors as inputs.
    for (const int64_t index : numbersOf(op.inputs()))
        inputs.push_back(isStatic() && !has(index) ? zerosFor(index) : find(index));

    const wire::Quantization* own = outputs.empty() ? nullptr : quantizationOf(descriptionOf(outputs[0]));
    const wire::Quantization* quantization = own ? own : inheritedQuantization(op, inputs);
    const bool isInt8 = quantization && runsInInt8(op, inputs);
    for (size_t i = 0; isInt8 && i < inputs.size(); ++i) inputs[i] = rounded(inputs[i]);

    // An activation is applied before the pending reshapes, where it can fuse into its producer.
    const bool isActivation = op.kind() == wire::Kind::ReLU || op.kind() == wire::Kind::ReLU6;
    std::optional<Var> shaped;
    if (isActivation && inputs.size() == 1 && inputs[0].shortcuts.unshaped)
        shaped = std::exchange(inputs[0].var, *inputs[0].shortcuts.unshaped);
    Operator source(op, std::move(inputs), *this);
    Vars results = lowering.lower(source).values;
    source.expectInputsRead();
    if (shaped) results[0] = reshape(source.shortcuts.unshaped.emplace(results[0]), {shaped->sizes()});
    if (results.size() < outputs.size()) unsupported("output {} is not supported", results.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
        MnnTensor result = source.described(results[i], i);
        result.quantization = quantization;
        result.isRounded = false;
        finish(op, i, isInt8 ? rounded(result, &op) : result);
    }
}

void Scope::finish(const wire::Op& op, size_t output, MnnTensor result) {
    const int64_t index = op.outputs()->Get(output);
    if (const wire::Blob* blob = descriptionOf(index).blob(); blob && isStatic()) {
        result.var = reshape(result.var, {result.var.integers(numbersOf(blob->dims()))});
        result.order = blob->order();
    }
    if (depth_ == 0) builder_.name(nameOf(index), result.var.id());
    define(index, std::move(result));
}

const wire::Subgraph& Scope::subgraph(const flatbuffers::String* name) const {
    for (const wire::Subgraph* graph : entriesOf(model_.net.subgraphs())) {
        if (textOf(graph->name()) == textOf(name)) return *graph;
    }
    invalid("there is no subgraph \"{}\"", textOf(name));
}

std::vector<MnnTensor> Scope::call(const wire::Subgraph& graph, GraphBuilder& builder,
                                   const std::vector<MnnTensor>& arguments) const {
    const Sizes inputs = numbersOf(graph.inputs());
    if (inputs.size() != arguments.size())
        invalid("the subgraph \"{}\" takes {} inputs, not {}", textOf(graph.name()), inputs.size(), arguments.size());
    Scope inner(model_, builder, graph, depth_ + 1);
    for (size_t i = 0; i < inputs.size(); ++i) inner.define(inputs[i], arguments[i]);
    const std::vector<std::string> names = builder.names();
    expectNone(inner.lowerOps(numbersOf(graph.outputs())));
    builder.setNames(names);
    std::vector<MnnTensor> results;
    for (const int64_t index : numbersOf(graph.outputs())) results.push_back(inner.find(index));
    return results;
}

bool Scope::isOneAtDeclaredBatch(const Dim& size) const {
    return !size.isNumber() && !model_.batches.empty() && size.evaluate(model_.batches) == 1;
}

const wire::Description& Scope::descriptionOf(int64_t index) const {
    const auto found = descriptions_.find(index);
    return orEmpty(found == descriptions_.end() ? nullptr : found->second);
}

Sizes Scope::staticSizes(const wire::Op& op, size_t output) const {
    if (std::cmp_greater_equal(output, lengthOf(op.outputs()))) invalid("output {} is missing", output);
    return numbersOf(orEmpty(descriptionOf(op.outputs()->Get(output)).blob()).dims());
}

MnnTensor Scope::zerosFor(int64_t index) const {
    const wire::Blob* blob = descriptionOf(index).blob();
    if (!blob) invalid("the file does not give the shape of \"{}\"", nameOf(index));
    const Var zero(builder_, builder_.scalar(0, toDataType(blob->type())));
    return {expand(zero, {zero.integers(numbersOf(blob->dims()))}), blob->order()};
}

}  // namespace minnow::impl::mnn
