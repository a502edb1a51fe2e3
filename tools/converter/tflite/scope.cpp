#include "converter/tflite/scope.hpp"

#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

const Lowering* findIn(Lowerings table, std::string_view kind) {
    const auto found = std::ranges::find(table, kind, &Lowering::op);
    return found == table.end() ? nullptr : &*found;
}

const Lowering* findLowering(std::string_view kind) {
    for (const Lowerings* table : kOpFamilies) {
        if (const Lowering* lowering = findIn(*table, kind)) return lowering;
    }
    return nullptr;
}

/// A TFLite operator has no name, so its node takes the name of its first output.
std::string nodeNameOf(const wire::Subgraph& graph, const wire::Operator& op, const std::string& kind) {
    const Sizes outputs = numbersOf(op.outputs());
    const std::string name = outputs.empty() ? "" : textOf(entryOf(graph.tensors(), outputs[0], "tensor").name());
    return name.empty() ? formatted("{}{}", kind, joined(outputs, "_")) : name;
}

/// Reports the unknown ops in the subgraphs of an op that has failed, since those subgraphs will not be lowered.
void reportUnknownOpsInside(Model& model, const wire::Operator& outer) {
    Sizes waiting = subgraphsOf(outer);
    for (size_t next = 0; next < waiting.size(); ++next) {
        if (!model.searched.insert(waiting[next]).second) continue;
        const wire::Subgraph& graph = entryOf(model.root.subgraphs(), waiting[next], "subgraph");
        for (const wire::Operator* op : entriesOf(graph.operators())) {
            const std::string kind = kindOf(model.root, *op);
            if (!findLowering(kind))
                report(model.problems, nodeNameOf(graph, *op, kind), kind,
                       {Fault::Unsupported, "the op is not supported"});
            std::ranges::copy(subgraphsOf(*op), std::back_inserter(waiting));
        }
    }
}

}  // namespace

Scope::Scope(Model& model, int64_t subgraph, GraphBuilder& builder)
    : model_(model),
      graph_(entryOf(model.root.subgraphs(), subgraph, "subgraph")),
      builder_(builder),
      slots_(lengthOf(graph_.tensors())) {
    for (const Sizes& indices : {numbersOf(graph_.inputs()), numbersOf(graph_.outputs()), axesOf(slots_.size())}) {
        for (const int64_t index : indices) owners_.try_emplace(textOf(tensor(index).name()), index);
    }
}

Scope::Scope(Scope& outer, Subgraph& side)
    : model_(outer.model_),
      graph_(outer.graph_),
      builder_(side.builder()),
      slots_(outer.slots_.size()),
      owners_(outer.owners_),
      ones_(outer.ones_),
      outer_(&outer),
      side_(&side) {}

std::string Scope::nameOf(int64_t index) const {
    const std::string name = textOf(tensor(index).name());
    if (name.empty()) return formatted("tensor{}", index);
    return owners_.at(name) == index ? name : formatted("{}_{}", name, index);
}

Scope::Slot& Scope::slotOf(int64_t index) {
    tensor(index);
    return slots_[index];
}

bool Scope::hasValue(int64_t index) const {
    return slots_[index].stored || slots_[index].isPoisoned || (outer_ && outer_->hasValue(index));
}

Tensor Scope::data(int64_t index) const {
    return about(formatted("tensor \"{}\"", nameOf(index)), [&] {
        std::optional<Tensor> elements = dataOf(tensor(index), model_.root, model_.file, builder_);
        if (!elements) invalid("it has no data, and nothing before computes it");
        return std::move(*elements);
    });
}

Var Scope::stored(int64_t index) {
    Slot& slot = slotOf(index);
    if (slot.isPoisoned) throw Poisoned{};
    if (slot.stored) return *slot.stored;
    if (hasValue(index)) return slot.stored.emplace((*side_)(outer_->stored(index)));
    if (const auto variable = model_.variables.idOf(graph_, index))
        return slot.stored.emplace(toStored(index, model_.variables.read(*variable)));
    const Var value(builder_, builder_.constant(data(index)));
    return slot.stored.emplace(isHalfPrecision(value.type()) ? cast(value, DataType::Float32) : value);
}

Var Scope::real(int64_t index) {
    const Var quants = stored(index);
    if (!isQuantized(tensor(index))) return quants;
    if (quants.type() == DataType::Int64) return cast(quants, DataType::Float32) * *quantParamsOf(*this, index).scale;
    std::optional<Var>& floats = slotOf(index).real;
    return floats ? *floats : floats.emplace(dequantize(quants, quantParamsOf(*this, index)));
}

Var Scope::toStored(int64_t index, Var value) {
    const wire::Tensor& declared = tensor(index);
    const DataType type = computedType(declared);
    if (!isQuantized(declared) || !isFloat(value.type())) return cast(value, type);
    if (declared.quantization()->details_type() != wire::Details::NONE)
        unsupported("only constants may be quantized in blocks");
    const TensorQuantParams params = quantParamsOf(*this, index);
    if (declared.type() != wire::Type::INT2) return quantize(value, params, type);
    return cast(clip(quantize(value, params, DataType::Int8), -2, 1), type);
}

void Scope::define(int64_t index, Var value) {
    Slot& slot = slotOf(index);
    slot.stored = toStored(index, value);
    slot.real.reset();
    builder_.name(nameOf(index), slot.stored->id());
    if (const auto variable = model_.variables.idOf(graph_, index)) model_.variables.write(*variable, real(index));
}

/// Older dynamic-range files declare their weights as uint8, but hold int8 with no zero point.
void Scope::readAsSigned(int64_t index) {
    if (index < 0 || tensor(index).type() != wire::Type::UINT8 || !isQuantized(tensor(index)) ||
        tensor(index).quantization()->details_type() != wire::Details::NONE)
        return;
    const Var quants = stored(index);
    const Constant bytes = quants.constant();
    if (!bytes) return;
    TensorQuantParams params = quantParamsOf(*this, index);
    params.zeroPoint.reset();
    slotOf(index).real = dequantize(quants.constant(bytes->reinterpreted(DataType::Int8, bytes->sizes())), params);
}

void Scope::lowerOperator(const wire::Operator& op, const std::string& kind) {
    const Lowering* lowering = findLowering(kind);
    if (!lowering) unsupported("the op is not supported");
    expectKnownOptions(op, model_.file);
    const Sizes outputs = numbersOf(op.outputs());
    const bool hasWeights = findIn(kLayerOps, kind) || findIn(kRecurrentOps, kind) || kind == "EMBEDDING_LOOKUP";
    if (hasWeights && !outputs.empty() && tensor(outputs[0]).type() == wire::Type::FLOAT32) {
        for (const int64_t input : numbersOf(op.inputs())) readAsSigned(input);
    }
    const Vars results = Operator::lower(op, *this, *lowering);
    for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) define(outputs[i], results[i]);
}

std::optional<bool> Scope::isOne(Var x, int64_t axis) const {
    constexpr int64_t kMaxForkedNodes = 1024;
    const Dim size = x.shape()[axis];
    if (size.isNumber() || (size - 2).isNonNegative()) return size == 1;
    if (const auto known = ones_.find(size.text()); known != ones_.end()) return known->second;
    if (model_.forkedNodes > kMaxForkedNodes) return std::nullopt;
    throw SizeFork{size.text(), equal(x.size(axis), 1)};
}

/// Lowers the operators from `first` on into both sides of an If. Unless both sides succeed, it returns nothing and
/// reports no problem.
std::optional<Vars> Scope::lowerBothSides(const SizeFork& fork, size_t first) {
    // The charge is capped, so that the budget allows the seven forks of three sizes however large the graph is.
    model_.forkedNodes += std::clamp<int64_t>(lengthOf(graph_.operators()) - static_cast<int64_t>(first), 16, 160);
    const Variables::Ids written = model_.variables.writable();
    const auto sideOf = [&](bool isOne) {
        return [&, isOne](Subgraph& side) {
            Scope scope(*this, side);
            scope.ones_[fork.size] = isOne;
            return model_.variables.inside(side, written, [&] { return scope.lowerFrom(first); });
        };
    };
    const Problems before = model_.problems;
    const std::set<int64_t> searched = model_.searched;
    const bool endsModel = model_.open.empty() && written.empty();
    Vars results;
    const bool succeeds = attempt(model_.problems, fork.size, "If",
                                  [&] { results = branch(fork.isOne, sideOf(true), sideOf(false), endsModel); });
    if (succeeds && model_.problems.size() == before.size()) return model_.variables.write(written, results);
    model_.problems = before;
    model_.searched = searched;
    return std::nullopt;
}

Vars Scope::lower(const Vars& inputs) {
    const Sizes indices = numbersOf(graph_.inputs());
    if (indices.size() != inputs.size()) invalid("its subgraph takes {} inputs, not {}", indices.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (!slotOf(indices[i]).isPoisoned) define(indices[i], inputs[i]);
    }
    return lowerFrom(0);
}

Vars Scope::lowerFrom(size_t first) {
    const std::vector<const wire::Operator*> ops = entriesOf(graph_.operators());
    for (size_t i = first; i < ops.size();) {
        const wire::Operator& op = *ops[i];
        const std::string kind = kindOf(model_.root, op);
        const std::string name = nodeNameOf(graph_, op, kind);
        builder_.setNames({name});
        try {
            if (!attempt(model_.problems, name, kind, [&] { lowerOperator(op, kind); })) {
                for (const int64_t output : numbersOf(op.outputs())) poison(output);
                reportUnknownOpsInside(model_, op);
            }
            ++i;
        } catch (const SizeFork& fork) {
            if (const std::optional<Vars> outputs = lowerBothSides(fork, i)) return *outputs;
            ones_[fork.size] = std::nullopt;
        }
    }
    Vars outputs;
    for (const int64_t index : numbersOf(graph_.outputs()))
        outputs.push_back(model_.open.empty() ? cast(stored(index), toDataType(tensor(index).type())) : stored(index));
    return outputs;
}

Vars callSubgraph(Model& model, int64_t subgraph, GraphBuilder& builder, const Vars& inputs) {
    if (std::ranges::count(model.open, subgraph) > 0) invalid("subgraph {} calls itself", subgraph);
    builder.limits().expect(&ModelLimits::nesting, std::ssize(model.open) + 1);
    model.open.push_back(subgraph);
    const std::shared_ptr<void> closing(nullptr, [&](void*) { model.open.pop_back(); });
    return Scope(model, subgraph, builder).lower(inputs);
}

}  // namespace minnow::impl::tflite
