#include "converter/onnx/source_node.hpp"

#include <algorithm>

#include "converter/onnx/scope.hpp"
#include "converter/onnx/small_types.hpp"

namespace minnow::impl::onnx {
namespace {

/// These have the numbers of ONNX's AttributeProto.AttributeType.
enum AttributeType : uint8_t { Any, Real, Integer, Text, OneTensor, OneGraph, Reals, Integers, Texts };

bool onlyCastsToFloat(const GraphProto& graph, std::string_view value) {
    const auto isToFloat = [](const AttributeProto& attribute) { return attribute.name == "to" && attribute.i == 1; };
    const auto isSoInside = [&](const AttributeProto& attribute) { return onlyCastsToFloat(*attribute.g, value); };
    return std::ranges::count(graph.output, value, &ValueInfoProto::name) == 0 &&
           std::ranges::all_of(graph.node, [&](const NodeProto& node) {
               if (std::ranges::count(node.input, value) == 0) return std::ranges::all_of(node.attribute, isSoInside);
               return qualifiedOp(node) == "Cast" && std::ranges::any_of(node.attribute, isToFloat);
           });
}

}  // namespace

std::string qualifiedOp(const NodeProto& node) {
    return node.domain.empty() || node.domain == "ai.onnx" ? std::string(node.opType)
                                                           : formatted("{}.{}", node.domain, node.opType);
}

int64_t SourceNode::opset() const { return scope_.opset(); }
GraphBuilder& SourceNode::builder() const { return scope_.builder(); }

Item SourceNode::item(int index) const {
    askedInputs_ = std::max(askedInputs_, index + 1);
    return index < inputCount() ? scope_.find(proto_.input[index]) : Item();
}

std::optional<Var> SourceNode::optional(int index) const {
    if (!replaced_.empty()) return index < std::ssize(replaced_) ? replaced_[index] : std::nullopt;
    const Item input = item(index);
    return input.kind == Item::Kind::Nothing ? std::nullopt : std::optional(input.tensor());
}

Var SourceNode::operator[](int index) const {
    const std::optional<Var> input = optional(index);
    if (!input) invalid("input {} is missing", index);
    return *input;
}

Vars SourceNode::inputs() const {
    Vars all{(*this)[0]};
    for (int i = 1; i < std::ssize(proto_.input); ++i) all.push_back((*this)[i]);
    return all;
}

void SourceNode::expectNoInputFrom(int index) const {
    for (; index < inputCount(); ++index) {
        if (optional(index)) unsupported("input {} is not supported", index);
    }
}

bool SourceNode::isOnlyCastToFloat() const {
    return wantsOutput(0) && onlyCastsToFloat(scope_.source(), proto_.output[0]);
}

bool SourceNode::has(std::string_view name) const {
    return std::ranges::count(proto_.attribute, name, &AttributeProto::name) > 0;
}

const AttributeProto* SourceNode::find(std::string_view name, int type, bool required) {
    asked_.emplace(name);
    for (const AttributeProto& attribute : proto_.attribute) {
        if (attribute.name != name) continue;
        if (type != Any && attribute.type && *attribute.type != type)
            invalid("the attribute \"{}\" has the wrong type", name);
        return &attribute;
    }
    if (required) invalid("the attribute \"{}\" is missing", name);
    return nullptr;
}

int64_t SourceNode::integer(std::string_view name, std::optional<int64_t> fallback) {
    const AttributeProto* attribute = find(name, Integer, !fallback);
    return attribute ? std::clamp<int64_t>(attribute->i, -INT32_MAX, INT32_MAX) : fallback.value_or(0);
}

bool SourceNode::flag(std::string_view name, bool fallback) {
    const int64_t value = integer(name, fallback ? 1 : 0);
    if (value != 0 && value != 1) invalid("the attribute \"{}\" must be 0 or 1, not {}", name, value);
    return value == 1;
}

double SourceNode::real(std::string_view name, double fallback) {
    const AttributeProto* attribute = find(name, Real, false);
    return attribute ? attribute->f : fallback;
}

std::string SourceNode::text(std::string_view name, std::optional<std::string_view> fallback) {
    const AttributeProto* attribute = find(name, Text, !fallback);
    return std::string(attribute ? attribute->s : *fallback);
}

std::vector<std::string> SourceNode::texts(std::string_view name) {
    const auto& values = find(name, Texts, true)->strings;
    return {values.begin(), values.end()};
}

DataType SourceNode::type(std::string_view name, std::optional<DataType> fallback) {
    const int64_t number = integer(name, fallback ? std::optional(0) : std::nullopt);
    return number == 0 && fallback ? *fallback : toDataType(number);
}

Sizes SourceNode::integers(std::string_view name, std::optional<Sizes> fallback) {
    const AttributeProto* attribute = find(name, Integers, !fallback);
    return attribute ? attribute->ints : std::move(fallback).value_or(Sizes{});
}

std::vector<double> SourceNode::reals(std::string_view name) {
    if (!has(name)) return {};
    const auto& values = find(name, Reals, true)->floats;
    return {values.begin(), values.end()};
}

Tensor SourceNode::tensor(std::string_view name) {
    const AttributeProto& given = *find(name, Any, true);
    switch (given.type.value_or(Any)) {
        case Real: return Tensor::ofReals(DataType::Float32, {}, {given.f});
        case Integer: return Tensor::ofIntegers(DataType::Int64, {}, {given.i});
        case Text: return Tensor::ofIntegers(DataType::UInt8, {std::ssize(given.s)}, {given.s.begin(), given.s.end()});
        case Reals: return Tensor::ofReals(DataType::Float32, {std::ssize(given.floats)}, reals(name));
        case Integers: return Tensor::ofIntegers(DataType::Int64, {std::ssize(given.ints)}, integers(name));
        default: break;
    }
    if (given.sparseTensor) return toTensor(*given.sparseTensor, scope_.model().files, builder());
    if (!given.t) unsupported("the attribute \"{}\" is not supported", name);
    return toTensor(*given.t, scope_.model().files);
}

const SmallType* SourceNode::smallTypeOf(std::string_view name) {
    const AttributeProto* given = find(name, Any, false);
    if (!given) return nullptr;
    return findSmallType((given->sparseTensor ? given->sparseTensor->values : given->t)->dataType);
}

const GraphProto& SourceNode::graph(std::string_view name) { return *find(name, OneGraph, true)->g; }

std::optional<Var> SourceNode::integersOrInput(std::string_view name, int index) {
    if (has(name)) return Var(builder(), builder().integers(integers(name)));
    const std::optional<Var> input = optional(index);
    return input ? std::optional(toList(toInteger(*input))) : std::nullopt;
}

void SourceNode::checkAllAsked() const {
    if (opset() > kNewestOpset && replaced_.empty()) expectNoInputFrom(askedInputs_);
    for (const AttributeProto& attribute : proto_.attribute) {
        if (!asked_.contains(attribute.name)) unsupported("the attribute \"{}\" is not supported", attribute.name);
    }
}

}  // namespace minnow::impl::onnx
