#include "core/graph/builder.hpp"

#include <algorithm>
#include <set>

#include "core/graph/input_shapes.hpp"
#include "core/ops/quantized_matrix.hpp"
#include "core/ops/reference/reference.hpp"

namespace minnow::impl {
namespace {

/// A size whose expression is longer gets a symbol instead, or a chain of slices would grow it without bound.
constexpr size_t kMaxExpressionLength = 160;

/// A tensor of up to this many elements is not worth keeping in fp16 or quantized form.
constexpr int64_t kSmallConstant = 1024;

bool isSmall(const Shape& shape) { return isStatic(shape) && product(shape).number() <= kMaxShapeElements; }

/// Returns whether the shape has a few numbers for each position along one dynamic axis, as do the indices and weights
/// of a Resize.
bool isTable(const Shape& shape) {
    constexpr int64_t kWidest = 8;
    Shape fixed;
    std::ranges::copy_if(shape, std::back_inserter(fixed), &Dim::isNumber);
    return fixed.size() + 1 == shape.size() && product(fixed).number() <= kWidest;
}

QuantizedWeights transposed(QuantizedWeights quantized, const Transpose& op) {
    for (Constant* part : {&quantized.quants, &quantized.scales, &quantized.zeros}) {
        const Tensor* given = part->get();
        if (given && given->sizes().size() == op.permutation.size())
            *part = std::make_shared<const Tensor>(reference::compute(op, {&given, 1}));
    }
    quantized.axis = std::ranges::find(op.permutation, quantized.axis) - op.permutation.begin();
    return quantized;
}

/// Returns the node's result as QuantizedWeights if the node only casts fp16 weights to float32, or transposes
/// quantized weights or a float32 matrix.
std::optional<QuantizedWeights> quantizedOf(const Node& node, const TensorType& result, const Constant& x) {
    if (computes(node, Function::Cast) && x->type() == DataType::Float16 && result.type == DataType::Float32 &&
        x->count() > kSmallConstant)
        return QuantizedWeights{x};
    const auto* transpose = std::get_if<Transpose>(&node.op);
    const bool isFloatMatrix = x->type() == DataType::Float32 && x->sizes().size() == 2 && x->count() > kSmallConstant;
    if (!transpose || !(x->quantized() || isFloatMatrix)) return std::nullopt;
    QuantizedWeights quantized = x->quantized() ? *x->quantized() : QuantizedWeights{x};
    if (transpose->permutation.size() > 2) return transposed(quantized, *transpose);
    if (transpose->permutation != Axes{1, 0}) return std::nullopt;
    quantized.isTransposed = !quantized.isTransposed;
    return quantized;
}

}  // namespace

GraphBuilder::GraphBuilder(Graph graph, Weights weights)
    : graph_(std::move(graph)), weights_(weights), scope_(formatted("{}+{}.", graph_.scope, graph_.values.size())) {
    totals_->nodes = std::ssize(graph_.nodes);
}

GraphBuilder GraphBuilder::subgraph(const Op& op, const std::vector<ValueId>& inputs) {
    limits().expect(&ModelLimits::nesting, depth_ + 1);
    GraphBuilder child(weights_, limits());
    child.depth_ = depth_ + 1;
    child.totals_ = totals_;
    child.scope_ = child.graph_.scope = freshName() + ".";
    child.names_ = names_;
    for (TensorType& type : subgraphInputs(op, graph_.operandsOf(inputs))) {
        child.nameUnknownSizes(type.shape);
        child.input("", std::move(type));
    }
    return child;
}

void GraphBuilder::setNames(std::vector<std::string> names) {
    limits().expect(&ModelLimits::nodes, ++totals_->sourceNodes);
    names_ = std::move(names);
}

void GraphBuilder::expectRoom(DataType type, const Sizes& sizes) const {
    limits().expectTensor(type, sizes);
    limits().expectWeights(totals_->givenBytes + bytesFor(type, countOf(sizes)), totals_->fileBytes.value_or(0));
}

void GraphBuilder::nameUnknownSizes(Shape& shape) {
    for (Dim& size : shape) {
        if (size == unknownSize() || size.text().size() > kMaxExpressionLength) size = Dim::symbol(freshName());
    }
}

std::string GraphBuilder::freshName() { return formatted("{}{}", scope_, symbols_++); }

ValueId GraphBuilder::input(std::string name, TensorType type) {
    about(formatted("input \"{}\"", name), [&] { limits().expectTensor(type.type, minSizes(type.shape)); });
    graph_.inputs.push_back({std::move(name), graph_.addValue(std::move(type))});
    return graph_.inputs.back().value;
}

void GraphBuilder::setDefault(const std::string& input, TensorType type, Constant value) {
    const auto fits = [](const Dim& size, int64_t given) { return !size.isNumber() || size == given; };
    if (value->type() != type.type || !std::ranges::equal(type.shape, value->sizes(), fits)) {
        invalid("input \"{}\" is {} {}, and its default is {} {}", input, nameOf(type.type), toText(type.shape),
                nameOf(value->type()), toText(value->sizes()));
    }
    if (value->quantized()) value = std::make_shared<const Tensor>(value->denseCopy());
    graph_.defaults[input] = {std::move(type), std::move(value)};
}

void GraphBuilder::keepAsState(const std::string& input, const std::string& output, Constant first) {
    setDefault(input, graph_.values[graph_.inputs[findPort(graph_.inputs, input.c_str(), "input")].value],
               std::move(first));
    findPort(graph_.outputs, output.c_str(), "output");
    graph_.states[input] = output;
}

Graph GraphBuilder::finish() {
    std::set<std::string> hidden;
    for (const auto& [input, output] : graph_.states) hidden.insert(output);
    std::ranges::stable_sort(graph_.inputs, {}, [&](const Port& port) {
        return graph_.defaults.count(port.name) + graph_.states.count(port.name);
    });
    std::ranges::stable_partition(graph_.outputs, [&](const Port& port) { return !hidden.contains(port.name); });
    return release();
}

Graph GraphBuilder::release() {
    if (depth_ == 0) graph_.folds.merge(totals_->folds);
    return std::move(graph_);
}

ValueId GraphBuilder::constant(Constant tensor) {
    limits().expect(&ModelLimits::rank, std::ssize(tensor->sizes()));
    limits().expect(&ModelLimits::elements, tensor->count());
    totals_->givenBytes += static_cast<int64_t>(tensor->storedBytes());
    if (totals_->fileBytes) limits().expectWeights(totals_->givenBytes, *totals_->fileBytes);
    return graph_.addConstant(std::move(tensor));
}

ValueId GraphBuilder::scalar(double value, DataType type) { return constant(Tensor::ofReals(type, {}, {value})); }

ValueId GraphBuilder::integers(const Sizes& values) {
    return constant(Tensor::ofIntegers(DataType::Int64, {std::ssize(values)}, values));
}

/// Gives a symbol to each element that the node's shape rule will read and that nothing yet describes.
void GraphBuilder::nameShapeInputs(const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
        Value& value = graph_.values[node.inputs[i]];
        if (!isShapeInput(node.op, i) || value.elements || isFloat(value.type)) continue;
        if (!isSmall(value.shape)) {
            unsupported("{}: input {} must be a short list of fixed length, not {}", describe(node), i,
                        toText(value.shape));
        }
        value.elements.emplace(product(value.shape).number());
        std::ranges::generate(*value.elements, [&] { return Dim::element(freshName()); });
    }
}

/// Folds the node: returns its result if all its inputs are constant, and null if not or if the result would bloat the
/// model.
Constant GraphBuilder::fold(const Node& node, const TensorType& result) const {
    // A converted file should be no larger than its source, so the converter leaves a fold that grows to the loader.
    constexpr int64_t kFreeGrowthInFile = 1 << 10;
    constexpr int64_t kFreeGrowthInMemory = 1 << 16;
    constexpr int64_t kGrowthInMemory = 8;
    // Each step of a chain of folds stays in memory until the graph is finished, so their total has a budget.
    constexpr int64_t kFreeBytes = 64 << 20;
    constexpr int64_t kBytesForEachGiven = 32;
    if (needsPlan(node.op) || isFastOp(node.op)) return nullptr;
    std::vector<const Tensor*> inputs;
    int64_t count = 0;
    int64_t bytes = 0;
    for (const ValueId input : node.inputs) {
        inputs.push_back(graph_.values[input].constant.get());
        if (!inputs.back()) return nullptr;
        count += inputs.back()->count();
        bytes += static_cast<int64_t>(inputs.back()->storedBytes());
    }
    const int64_t beyond = totals_->foldedBytes - kFreeBytes;
    const bool isSpent =
        beyond > kBytesForEachGiven * totals_->givenBytes || beyond - 2 * totals_->givenBytes > limits().memory;
    if (isSpent && !isSmall(result.shape)) return nullptr;
    if (const std::optional<QuantizedWeights> quantized =
            quantizedOf(node, result, graph_.values[node.inputs[0]].constant)) {
        if (quantized->isFloat32() && !quantized->isTransposed) return quantized->quants;
        return std::make_shared<const Tensor>(Tensor::ofQuantized(*quantized));
    }
    const int64_t maxElements =
        weights_ == Weights::KeepQuantized ? count + kFreeGrowthInFile : count * kGrowthInMemory + kFreeGrowthInMemory;
    if (countOf(evaluate(result.shape)) > maxElements) return nullptr;
    const bool widens = (computes(node, Function::Cast) || std::ranges::any_of(inputs, &Tensor::quantized)) &&
                        bytesFor(result.type, countOf(evaluate(result.shape))) > bytes;
    if (widens && count > kSmallConstant && weights_ == Weights::KeepQuantized) return nullptr;
    return interned(about(node, [&] { return reference::compute(node.op, inputs); }));
}

Constant GraphBuilder::interned(Tensor folded) const {
    Constant fresh = std::make_shared<const Tensor>(std::move(folded));
    if (fresh->count() <= kSmallConstant) return fresh;
    const Constant& known = totals_->folded.try_emplace({fresh->data<char>(), fresh->bytes()}, fresh).first->second;
    return known->type() == fresh->type() && known->sizes() == fresh->sizes() ? known : fresh;
}

ValueId GraphBuilder::expanded(ValueId value) {
    const Constant tensor = graph_.values[value].constant;
    if (!tensor || !tensor->quantized() || (weights_ == Weights::KeepQuantized && tensor->count() > kSmallConstant))
        return value;
    const auto [entry, isNew] = expansions_.try_emplace(value, value);
    if (!isNew) return entry->second;
    limits().expect(&ModelLimits::memory, totals_->expandedBytes += static_cast<int64_t>(tensor->bytes()));
    return entry->second = constant(tensor->denseCopy());
}

bool GraphBuilder::isShapeArithmetic(const Node& node, const TensorType& result) const {
    if (isA<ShapeOf>(node.op)) return true;
    // A Resize's tables start as a Range and are computed in float64, for which no backend has kernels. Such nodes are
    // better run once for each size, however large they are.
    const auto isFloat64 = [&](ValueId id) { return graph_.values[id].type == DataType::Float64; };
    const bool isWorthKeeping = isSmall(result.shape) || isTable(result.shape) || isA<Range>(node.op) ||
                                result.type == DataType::Float64 || std::ranges::any_of(node.inputs, isFloat64);
    return !isHostOp(node.op) && !isFastOp(node.op) && isWorthKeeping &&
           std::ranges::all_of(node.inputs, [&](ValueId id) {
               return graph_.values[id].constant || graph_.values[id].isShapeArithmetic;
           });
}

/// Returns the result's elements as expressions, or nothing if none is known. Unknown elements get fresh symbols.
std::optional<std::vector<Dim>> GraphBuilder::elementsOf(const Node& node, const TensorType& result) {
    std::vector<Dim> elements = symbolicElements(node.op, graph_.operandsOf(node), result);
    if (std::ranges::count(elements, unknownElement()) == std::ssize(elements) && !isA<ShapeOf>(node.op))
        return std::nullopt;
    for (Dim& element : elements) {
        if (element == unknownElement() || element.text().size() > 4 * kMaxExpressionLength)
            element = Dim::element(freshName());
    }
    return elements;
}

std::vector<ValueId> GraphBuilder::addNode(Op op, std::vector<ValueId> inputs) {
    // A wide Concat becomes a tree, whose inner Concats write in place. No later step then meets a node of many inputs.
    constexpr ptrdiff_t kMaxParts = 64;
    while (isA<Concat>(op) && std::ssize(inputs) > kMaxParts) {
        std::vector<ValueId> joined;
        for (auto first = inputs.begin(); first != inputs.end();) {
            const auto end = first + std::min(kMaxParts, inputs.end() - first);
            joined.push_back(add(op, {first, end}));
            first = end;
        }
        inputs = std::move(joined);
    }
    Node node{names_, std::move(op), std::move(inputs), {}};
    if (node.names.empty()) node.names = {formatted("{}{}", nameOf(node.op), graph_.nodes.size())};
    limits().expect(&ModelLimits::nodes, ++totals_->nodes);
    nameShapeInputs(node);
    std::vector<TensorType> results = inferTypes(node, graph_.operandsOf(node));
    if (results.empty()) invalid("{}: it has no output", describe(node));
    if (const auto* pool = std::get_if<Pool>(&node.op))
        about(node, [&] { limits().expect(&ModelLimits::elements, countOf(pool->kernel)); });
    if (Constant folded = fold(node, results[0])) {
        const bool sharesBytes = folded->quantized() && folded->sizes().size() == 2;
        if (!sharesBytes) totals_->foldedBytes += static_cast<int64_t>(folded->storedBytes());
        std::vector<Constant> sources;
        for (const ValueId input : node.inputs) sources.push_back(graph_.values[input].constant);
        // A view that is transposed back is its source again, and no result of a fold.
        const bool isSource = sources[0]->quantized() && sources[0]->quantized()->quants == folded;
        if (weights_ == Weights::KeepQuantized && folded->count() > kSmallConstant && !isSource)
            totals_->folds.try_emplace(folded, std::move(node), std::move(sources));
        return {graph_.addConstant(std::move(folded))};
    }

    for (size_t i = 0; i < node.inputs.size(); ++i) {
        const Constant& tensor = graph_.values[node.inputs[i]].constant;
        if (tensor && tensor->quantized() && !takesQuantized(node.op, i, *tensor->quantized()))
            node.inputs[i] = expanded(node.inputs[i]);
    }
    for (TensorType& result : results) {
        about(node, [&] { limits().expectShape(minSizes(result.shape)); });
        nameUnknownSizes(result.shape);
        Value value{{result}, nullptr, isShapeArithmetic(node, result)};
        if (isSmall(result.shape)) value.elements = elementsOf(node, result);
        if (value.elements && isStatic(*value.elements))
            return {constant(Tensor::ofIntegers(result.type, evaluate(result.shape), evaluate(*value.elements)))};
        const auto id = static_cast<ValueId>(graph_.values.size());
        if (value.elements && value.isShapeArithmetic) {
            const std::string key =
                formatted("{}{}{}", nameOf(value.type), toText(value.shape), toText(*value.elements));
            if (const auto [entry, isNew] = shapeValues_.try_emplace(key, id); !isNew) return {entry->second};
        }
        node.outputs.push_back(id);
        graph_.values.push_back(std::move(value));
    }
    graph_.nodes.push_back(std::move(node));
    return graph_.nodes.back().outputs;
}

}  // namespace minnow::impl
