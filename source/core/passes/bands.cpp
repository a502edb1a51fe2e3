#include "core/passes/bands.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "core/ops/reference/reference.hpp"

namespace minnow::impl {
namespace {

constexpr size_t kMaxCuts = 4;
constexpr int kMaxBandDepth = 48;
/// Beyond this, arithmetic on a position might overflow its type.
constexpr int64_t kMaxPosition = 1 << 30;

bool isPositionType(DataType type) { return type == DataType::Int64 || type == DataType::Int32; }

Layout uniformLayout(const Shape& shape, const Dim& offset = 0) { return {shape, Shape(shape.size()), offset}; }

/// Adds a level from `cut` on, unless it only continues the last one.
void addLevel(Band& band, int64_t cut, double level) {
    if (!band.levels.empty() && band.levels.back() == level) return;
    if (!band.levels.empty()) band.cuts.push_back(cut);
    band.levels.push_back(level);
}

/// Recognizes consecutive integers, as a folded Range has.
std::optional<Band> bandOfPositions(const Tensor& x) {
    const int64_t first = isPositionType(x.type()) ? x.integer(0) : kMaxPosition;
    if (first <= -kMaxPosition || first >= kMaxPosition) return std::nullopt;
    for (int64_t i = 1; i < x.count(); ++i) {
        if (x.integer(i) != first + i) return std::nullopt;
    }
    Band band{Layout::dense(toShape(x.sizes()))};
    band.affine.offset = first;
    return band;
}

/// Recognizes copies of one matrix that is constant along its diagonals.
std::optional<Band> bandOfConstant(const Tensor& x) {
    if (x.quantized() || x.count() == 0 || bitsOf(x.type()) < 8) return std::nullopt;
    if (std::optional<Band> positions = bandOfPositions(x)) return positions;
    const auto repeats = [&](int64_t first, int64_t again, int64_t count) {
        const int64_t bytes = bitsOf(x.type()) / 8;
        return std::memcmp(x.data() + first * bytes, x.data() + again * bytes, count * bytes) == 0;
    };
    Band band{uniformLayout(toShape(x.sizes()))};
    if (repeats(0, 1, x.count() - 1)) return Band{band.affine, {}, {x.real(0)}};
    if (x.sizes().size() < 2) return std::nullopt;
    const int64_t rows = x.sizes().end()[-2];
    const int64_t columns = x.sizes().back();
    for (int64_t diagonal = 1 - rows; diagonal < columns; ++diagonal) {
        addLevel(band, diagonal, x.real(diagonal < 0 ? -diagonal * columns : diagonal));
        if (band.cuts.size() > kMaxCuts) return std::nullopt;
    }
    for (int64_t row = 1; row < rows; ++row) {
        if (!repeats((row - 1) * columns, row * columns + 1, columns - 1)) return std::nullopt;
    }
    band.affine.strides.end()[-2] = -1;
    band.affine.strides.back() = 1;
    return repeats(0, rows * columns, x.count() - rows * columns) ? std::optional(band) : std::nullopt;
}

std::optional<Band> broadcastBand(Band band, const Shape& shape) {
    Layout result = uniformLayout(shape, band.affine.offset);
    for (size_t axis = 0, lead = shape.size() - band.affine.rank(); axis < band.affine.rank(); ++axis) {
        if (band.affine.shape[axis] == 1 || band.affine.strides[axis] == 0) continue;
        if (!spans(band.affine.shape[axis], shape[lead + axis])) return std::nullopt;
        result.strides[lead + axis] = band.affine.strides[axis];
    }
    band.affine = result;
    return band;
}

/// Returns a + sign * b.
Layout sumOf(Layout a, const Layout& b, int64_t sign) {
    for (size_t axis = 0; axis < a.rank(); ++axis) a.strides[axis] = a.strides[axis] + b.strides[axis] * sign;
    a.offset = a.offset + b.offset * sign;
    return a;
}

/// Applies a function to two affine functions. A comparison's own affine function rises along the last axis.
std::optional<Band> combineAffine(Function function, const Layout& a, const Layout& b) {
    if (function == Function::Add || function == Function::Sub)
        return Band{sumOf(a, b, function == Function::Add ? 1 : -1)};
    if (function != Function::Less && function != Function::LessOrEqual) return std::nullopt;
    const int64_t slack = function == Function::LessOrEqual ? 1 : 0;
    const Layout difference = sumOf(a, b, -1);
    if (difference.rank() > 0 && difference.strides.back() == -1) return Band{sumOf(b, a, -1), {1 - slack}, {0, 1}};
    return Band{difference, {slack}, {1, 0}};
}

/// Applies the node's function to step functions, by running it on their levels.
std::optional<Band> combineLevels(const Graph& graph, const Node& node, std::vector<Band> inputs) {
    Band result{std::ranges::max(inputs, {}, [](const Band& band) { return band.cuts.size(); }).affine};
    std::set<int64_t> starts{INT64_MIN};
    for (Band& input : inputs) {
        if (input.levels.empty()) {
            const Layout& affine = input.affine;
            if (!affine.offset.isNumber() || affine.strides != Shape(affine.rank())) return std::nullopt;
            input.levels = {static_cast<double>(affine.offset.number())};
        }
        if (input.cuts.empty()) continue;
        const Dim shift = result.affine.offset - input.affine.offset;
        if (input.affine.strides != result.affine.strides || !shift.isNumber()) return std::nullopt;
        for (int64_t& cut : input.cuts) starts.insert(cut = (shift + cut).number());
    }
    std::vector<Tensor> tables;
    tables.reserve(inputs.size());
    std::vector<const Tensor*> arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
        const Band& input = inputs[i];
        std::vector<double> levels;
        for (const int64_t start : starts)
            levels.push_back(input.levels[std::ranges::upper_bound(input.cuts, start) - input.cuts.begin()]);
        const DataType type = graph.values[node.inputs[i]].type;
        arguments.push_back(&tables.emplace_back(Tensor::ofReals(type, {std::ssize(levels)}, levels)));
    }
    const Tensor levels = reference::compute(node.op, arguments);
    for (int64_t i = 0; const int64_t start : starts) addLevel(result, start, levels.real(i++));
    return result.cuts.size() <= kMaxCuts ? std::optional(result) : std::nullopt;
}

bool isMaskFunction(const Node& node) {
    using enum Function;
    return std::ranges::any_of(std::array{Cast, Add, Sub, Mul, Min, Max, Equal, Less, LessOrEqual, Not, Select},
                               [&](Function function) { return computes(node, function); });
}

}  // namespace

// A slice of a table of positions has the size min(full, the table's), which is 1 only where `full` is.
bool spans(const Dim& size, const Dim& full) {
    if (size == full) return true;
    const int64_t limit = size.evaluate({{Dim::kUnbound, 1 << 16}});
    return !size.isNumber() && limit > 1 && size == min(full, limit);
}

const std::optional<Band>& Bands::of(const pattern::Match& match, ValueId value, int depth) {
    if (!known_.contains(value)) known_.emplace(value, derive(match, value, depth));
    return known_.at(value);
}

std::optional<Band> Bands::derive(const pattern::Match& match, ValueId id, int depth) {
    const Graph& graph = match.graph();
    const Value& value = graph.values[id];
    if (value.constant) return bandOfConstant(*value.constant);
    if (value.elements && value.elements->size() == 1 && isPositionType(value.type))
        return Band{uniformLayout(value.shape, value.elements->front())};
    const Node* node = match.producer(id);
    if (!node || depth == kMaxBandDepth) return std::nullopt;
    if (isA<Range>(node->op)) return Band{Layout::dense(value.shape)};
    if (isStridedView(node->op) || isA<Reshape>(node->op)) {
        std::optional<Band> band = of(match, node->inputs[0], depth + 1);
        if (!band) return std::nullopt;
        if (isA<Expand>(node->op)) return broadcastBand(*band, value.shape);
        const std::optional<Layout> view =
            isA<Reshape>(node->op) ? band->affine.reshaped(value.shape)
                                   : viewLayout(node->op, graph.operandsOf(*node), value.shape, band->affine);
        return view ? std::optional(Band{*view, band->cuts, band->levels}) : std::nullopt;
    }
    if (!isMaskFunction(*node)) return std::nullopt;
    std::vector<Band> inputs;
    for (const ValueId input : node->inputs) {
        std::optional<Band> band = of(match, input, depth + 1);
        if (band) band = broadcastBand(*band, value.shape);
        if (!band) return std::nullopt;
        inputs.push_back(*band);
    }
    if (std::ranges::any_of(inputs, [](const Band& band) { return !band.levels.empty(); }))
        return combineLevels(graph, *node, std::move(inputs));
    if (inputs.size() == 2)
        return combineAffine(std::get<Elementwise>(node->op).function, inputs[0].affine, inputs[1].affine);
    return computes(*node, Function::Cast) && isPositionType(value.type) ? std::optional(inputs[0]) : std::nullopt;
}

}  // namespace minnow::impl
