#include "converter/tflite/scope.hpp"

#include "converter/raw_data.hpp"
#include "converter/tflite/ops/ops.hpp"
#include "converter/tflite/tensors.hpp"

namespace minnow::impl::tflite {
namespace {

std::string kindOf(const wire::Model& root, const wire::Operator& op) {
    const wire::Code& code = entryOf(root.codes(), op.code(), "operator code");
    const auto builtin = std::max(code.builtin(), static_cast<wire::Builtin>(code.old_builtin()));
    if (builtin == wire::Builtin::CUSTOM) return textOf(code.custom());
    return builtin <= wire::Builtin::MAX ? EnumNameBuiltin(builtin)
                                         : formatted("builtin {}", static_cast<int>(builtin));
}

const Lowering* findIn(Lowerings table, std::string_view kind) {
    const auto found = std::ranges::find(table, kind, &Lowering::op);
    return found == table.end() ? nullptr : &*found;
}

const Lowering* findLowering(std::string_view kind) {
    for (const auto table : kOpFamilies) {
        if (const Lowering* lowering = findIn(table(), kind)) return lowering;
    }
    return nullptr;
}

/// An operator has no name, and takes its first output's.
std::string nodeNameOf(const wire::Subgraph& graph, const wire::Operator& op, const std::string& kind) {
    const Sizes outputs = numbersOf(op.outputs());
    const std::string name = outputs.empty() ? "" : textOf(entryOf(graph.tensors(), outputs[0], "tensor").name());
    return name.empty() ? formatted("{}{}", kind, joined(outputs, "_")) : name;
}

/// For an op that is not lowered: the ops in its subgraphs must be reported all the same.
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

std::string Scope::nameOf(int64_t index) const {
    const std::string name = textOf(tensor(index).name());
    if (name.empty()) return formatted("tensor{}", index);
    return owners_.at(name) == index ? name : formatted("{}_{}", name, index);
}

Scope::Slot& Scope::slotOf(int64_t index) {
    tensor(index);
    return slots_[index];
}

Var Scope::stored(int64_t index, size_t part) {
    Slot& slot = slotOf(index);
    if (slot.isSpoiled) throw Spoiled{};
    if (tensor(index).type() != wire::Type::COMPLEX64) part = 0;
    if (slot.parts[part]) return *slot.parts[part];
    return about(formatted("tensor \"{}\"", nameOf(index)), [&] {
        std::optional<Tensor> data = dataOf(tensor(index), model_.root, model_.file, builder_);
        if (!data) invalid("it has no data, and nothing before computes it");
        const Var value(builder_, builder_.constant(std::move(*data)));
        return slot.parts[0].emplace(isShortFloat(value.type()) ? cast(value, DataType::Float32) : value);
    });
}

Var Scope::real(int64_t index, size_t part) {
    const Var codes = stored(index, part);
    if (!isQuantized(tensor(index))) return codes;
    if (codes.type() == DataType::Int64) return cast(codes, DataType::Float32) * scalingOf(index).scale;
    std::optional<Var>& floats = slotOf(index).real;
    return floats ? *floats : floats.emplace(dequantize(codes, scalingOf(index)));
}

void Scope::define(int64_t index, Var value, size_t part) {
    const wire::Tensor& declared = tensor(index);
    DataType type = declared.type() == wire::Type::COMPLEX64 ? DataType::Float32 : toDataType(declared.type());
    if (isShortFloat(type)) type = DataType::Float32;
    const bool rounds = isQuantized(declared) && isFloat(value.type());
    slotOf(index).parts[part] = rounds ? quantize(value, scalingOf(index), type) : cast(value, type);
    slotOf(index).real.reset();
    if (declared.type() != wire::Type::COMPLEX64) builder_.name(nameOf(index), slotOf(index).parts[0]->id());
}

Scaling Scope::scalingOf(int64_t index) {
    const wire::Quantization& steps = *tensor(index).quantization();
    const DataType type = toDataType(tensor(index).type());
    if (const wire::Blocks* blocks = steps.details_as_Blocks(); blocks && lengthOf(blocks->shape()) == 0) {
        const Var codes = stored(index);
        const auto byBlock = [&](int64_t given) {
            return reshape(stored(given), {codes.sizes(0, codes.axis(-1)), codes.integers({-1})});
        };
        const bool hasZeros = blocks->zero_points() >= 0;
        return {byBlock(blocks->scales()),
                hasZeros ? std::optional(cast(byBlock(blocks->zero_points()), type)) : std::nullopt, -1,
                blocks->size()};
    }
    if (steps.details_type() != wire::Details::NONE)
        unsupported("the quantization of \"{}\" is not supported", nameOf(index));
    const int64_t count = lengthOf(steps.scale());
    const Var scale(builder_, builder_.constant(fromBytes(DataType::Float32, {count}, bytesOf(steps.scale()))));
    Sizes zeros = numbersOf(steps.zero_point());
    if (zeros.empty()) zeros = {0};
    // A bias with a scale for each element may name the axis of its weights.
    const int64_t axis = lengthOf(tensor(index).shape()) == 1 ? 0 : steps.axis();
    return {scale, scale.constant(Tensor::ofIntegers(type, {std::ssize(zeros)}, zeros)), axis};
}

/// Older dynamic-range files call their weights uint8, and hold int8 with no zero point.
void Scope::readAsSigned(int64_t index) {
    if (index < 0 || tensor(index).type() != wire::Type::UINT8 || !isQuantized(tensor(index))) return;
    const Var codes = stored(index);
    const Constant bytes = codes.constant();
    if (!bytes) return;
    Scaling scaling = scalingOf(index);
    scaling.zero.reset();
    slotOf(index).real = dequantize(codes.constant(bytes->seenAs(DataType::Int8, bytes->sizes())), scaling);
}

void Scope::lowerOperator(const wire::Operator& op, const std::string& kind) {
    const Lowering* lowering = findLowering(kind);
    if (!lowering) unsupported("the op is not supported");
    const Sizes outputs = numbersOf(op.outputs());
    const bool hasWeights = findIn(layerOps(), kind) || findIn(recurrentOps(), kind) || kind == "EMBEDDING_LOOKUP";
    if (hasWeights && !outputs.empty() && tensor(outputs[0]).type() == wire::Type::FLOAT32) {
        for (const int64_t input : numbersOf(op.inputs())) readAsSigned(input);
    }
    const bool isComplex = !outputs.empty() && tensor(outputs[0]).type() == wire::Type::COMPLEX64;
    const auto lowerPart = [&](size_t part) {
        Operator source(op, *this, part);
        return lowering->lower(source).values;
    };
    const Vars results = lowerPart(0);
    for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) define(outputs[i], results[i]);
    if (!isComplex) return;
    if (kind == "RFFT2D") return define(outputs[0], results[1], 1);
    if (!findIn(movementOps(), kind)) unsupported("it takes no complex numbers here");
    const Vars imaginary = lowerPart(1);
    for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) define(outputs[i], imaginary[i], 1);
}

void Scope::lower(const Vars& inputs) {
    const Sizes indices = numbersOf(graph_.inputs());
    if (indices.size() != inputs.size()) invalid("its subgraph takes {} inputs, not {}", indices.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (!slotOf(indices[i]).isSpoiled) define(indices[i], inputs[i]);
    }
    for (const wire::Operator* op : entriesOf(graph_.operators())) {
        const std::string kind = kindOf(model_.root, *op);
        const std::string name = nodeNameOf(graph_, *op, kind);
        builder_.setNames({name});
        if (attempt(model_.problems, name, kind, [&] { lowerOperator(*op, kind); })) continue;
        for (const int64_t output : numbersOf(op->outputs())) spoil(output);
        reportUnknownOpsInside(model_, *op);
    }
}

Sizes subgraphsOf(const wire::Operator& op) {
    if (const wire::If* branches = op.options_as_If()) return {branches->yes(), branches->no()};
    if (const wire::While* loop = op.options_as_While()) return {loop->condition(), loop->body()};
    if (const wire::CallOnce* call = op.options_as_CallOnce()) return {call->subgraph()};
    if (const wire::Composite* composite = op.more_options_as_Composite()) return {composite->subgraph()};
    return {};
}

Vars callSubgraph(Model& model, int64_t subgraph, GraphBuilder& builder, const Vars& inputs) {
    if (std::ranges::count(model.open, subgraph) > 0) invalid("subgraph {} calls itself", subgraph);
    builder.limits().expect(&ModelLimits::nesting, std::ssize(model.open) + 1);
    model.open.push_back(subgraph);
    const std::shared_ptr<void> closing(nullptr, [&](void*) { model.open.pop_back(); });
    Scope scope(model, subgraph, builder);
    scope.lower(inputs);
    Vars outputs;
    for (const int64_t index : numbersOf(scope.graph().outputs())) outputs.push_back(scope.stored(index));
    return outputs;
}

}  // namespace minnow::impl::tflite
