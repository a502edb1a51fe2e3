#include "converter/merged_projections.hpp"

#include <algorithm>
#include <cstring>

#include "core/graph/shapes.hpp"
#include "core/passes/matcher.hpp"
#include "core/tensor/quantized_weights.hpp"

namespace minnow::impl::converter {
namespace {

/// A MatMul with constant weights, and the Add of its bias if it has one.
struct Projection {
    Node gemm;
    Constant weights;
    Constant bias;
    ValueId result;

    int64_t columns() const { return weights->sizes()[1]; }
};

using Projections = std::vector<Projection>;

const Tensor* storedArrayOf(const Tensor& weights) { return weights.parts()[0]; }
int64_t columnAxisOf(const QuantizedWeights& weights) { return weights.isTransposed ? 0 : 1; }

/// Returns a text that is equal for weights that can lie side by side as they are stored, or nothing if these cannot.
std::optional<std::string> storedFormOf(const Tensor& weights) {
    const QuantizedWeights* form = weights.quantized();
    if (!form) return "dense";
    const int64_t axis = columnAxisOf(*form);
    std::string text = formatted("{} {} {}", axis, form->axis, form->block);
    for (const Tensor* part : weights.parts()) {
        text += nameOf(part->type());
        if (part == form->zeros.get() && part->count() == 1) return formatted("{}={}", text, part->integer(0));
        if (part->sizes().size() != 2 || part->sizes()[axis] != weights.sizes()[1]) return std::nullopt;
        text += std::to_string(part->sizes()[1 - axis]);
    }
    return text;
}

/// Returns whether a view of a wider GEMM serves the value's readers as well as a result of its own. A pointwise reader
/// would have been an epilogue, except for the scale of the queries, which Attention takes over.
bool isOnlyViewed(const Graph& graph, const Uses& uses, ValueId value, bool mayBeScaled = true) {
    return !uses.isOutput(value) && std::ranges::all_of(uses.consumers(value), [&](NodeId id) {
        const Node& reader = graph.nodes[id];
        if (!mayBeScaled || !(computes(reader, Function::Mul) || computes(reader, Function::Div)))
            return isA<Reshape, Transpose, Slice, ShapeOf, MatMul, Norm>(reader.op);
        const Constant& factor = graph.values[reader.inputs[reader.inputs[0] == value ? 1 : 0]].constant;
        return factor && factor->count() == 1 && isOnlyViewed(graph, uses, reader.outputs[0], false);
    });
}

std::optional<Projection> projectionOf(const Graph& graph, const Uses& uses, const Node& node) {
    const Constant weights = isA<MatMul>(node.op) ? graph.values[node.inputs[1]].constant : nullptr;
    if (!weights || weights->type() != DataType::Float32 || weights->sizes().size() != 2 || weights->count() == 0 ||
        graph.isShapeArithmetic(node))
        return std::nullopt;
    Projection projection{node, weights, nullptr, node.outputs[0]};
    const Node* next = uses.isUsedOnce(node.outputs[0]) ? &graph.nodes[uses.consumers(node.outputs[0])[0]] : nullptr;
    if (next && computes(*next, Function::Add) && graph.resultOf(*next).shape == graph.resultOf(node).shape) {
        projection.bias = graph.values[next->inputs[next->inputs[0] == node.outputs[0] ? 1 : 0]].constant;
        if (!projection.bias || projection.bias->count() != projection.columns() || projection.bias->sizes().empty() ||
            projection.bias->sizes().back() != projection.columns())
            return std::nullopt;
        projection.result = next->outputs[0];
        projection.gemm.names.insert(projection.gemm.names.end(), next->names.begin(), next->names.end());
    }
    // A GPU's view must begin on a whole vector.
    const bool fits = projection.columns() % 4 == 0 && isOnlyViewed(graph, uses, projection.result);
    return fits ? std::optional(projection) : std::nullopt;
}

std::vector<Projections> findMergeable(const Graph& graph) {
    const Uses uses(graph);
    std::map<std::string, Projections> alike;
    for (const Node& node : graph.nodes) {
        const std::optional<Projection> projection = projectionOf(graph, uses, node);
        const std::optional<std::string> form = projection ? storedFormOf(*projection->weights) : std::nullopt;
        if (!projection || !form) continue;
        // An Einsum or a Gemm has its own Reshape of the input.
        const NodeId producer = uses.producer(node.inputs[0]);
        const bool isReshaped = producer != kNoNode && isA<Reshape>(graph.nodes[producer].op);
        alike[formatted("{}{} {} {} {}", isReshaped ? graph.nodes[producer].inputs[0] : node.inputs[0],
                        toText(graph.values[node.inputs[0]].shape), projection->weights->sizes()[0],
                        std::get<MatMul>(node.op).roundsRows ? 1 : 0, *form)]
            .push_back(*projection);
    }
    std::vector<Projections> groups;
    for (const auto& [key, all] : alike) {
        // Many projections of one input are the keys and values of all the layers, which should not be alive at once.
        const ptrdiff_t most = all.size() <= 4 ? 4 : 2;
        for (auto first = all.begin(); all.end() - first > 1; first += std::ssize(groups.back()))
            groups.emplace_back(first, first + std::min(most, all.end() - first));
    }
    return groups;
}

Constant joinMatrices(const std::vector<const Tensor*>& parts, int64_t axis) {
    Sizes sizes = parts[0]->sizes();
    sizes[axis] = 0;
    for (const Tensor* part : parts) sizes[axis] += part->sizes()[axis];
    Tensor all(parts[0]->type(), sizes);
    const int64_t bits = bitsOf(all.type());
    const int64_t rows = axis == 0 ? 1 : sizes[0];
    for (int64_t row = 0, at = 0; row < rows; ++row) {
        for (const Tensor* part : parts) {
            // Each part has a multiple of four columns, and so whole bytes.
            const int64_t bytes = part->count() / rows * bits / 8;
            std::memcpy(all.data() + at, part->data() + row * bytes, bytes);
            at += bytes;
        }
    }
    return std::make_shared<const Tensor>(std::move(all));
}

Constant joinWeights(const Projections& group) {
    const auto join = [&](size_t part, int64_t axis) {
        std::vector<const Tensor*> parts;
        for (const Projection& member : group) parts.push_back(member.weights->parts()[part]);
        return joinMatrices(parts, axis);
    };
    if (!group[0].weights->quantized()) return join(0, 1);
    QuantizedWeights all = *group[0].weights->quantized();
    all.quants = join(0, columnAxisOf(all));
    if (all.scales) all.scales = join(1, columnAxisOf(all));
    if (all.zeros && all.zeros->count() > 1) all.zeros = join(2, columnAxisOf(all));
    return std::make_shared<const Tensor>(Tensor::ofQuantized(std::move(all)));
}

/// This class merges in all the graphs of a model, which may share their weights.
class ProjectionMerger {
public:
    explicit ProjectionMerger(const Graph& graph) { count(graph); }

    Graph merged(Graph graph) {
        const auto mergeIn = [&](std::shared_ptr<const Graph>& body) {
            body = std::make_shared<const Graph>(merged(*body));
        };
        for (Node& node : graph.nodes) {
            if (auto* branches = std::get_if<If>(&node.op)) {
                mergeIn(branches->thenBranch);
                mergeIn(branches->elseBranch);
            }
            if (auto* loop = std::get_if<Loop>(&node.op)) mergeIn(loop->body);
        }
        const std::vector<Projections> groups = findMergeable(graph);
        std::map<ValueId, std::tuple<const Projections*, int64_t, int64_t>> slices;
        for (const Projections& group : groups) {
            const auto isUntied = [&](const Tensor* array) {
                return readers_[array] == groups_[arraysOf(group)].count;
            };
            if (!std::ranges::all_of(arraysOf(group), isUntied)) continue;
            for (int64_t start = 0; const Projection& member : group) {
                slices[member.result] = {&group, start, start + member.columns()};
                start += member.columns();
            }
        }
        if (slices.empty()) return graph;
        std::map<const Projections*, ValueId> results;
        const pattern::Pattern root = pattern::any();
        rewrite(graph, root, [&](pattern::Match& m) {
            if (!slices.contains(m[root])) return;
            const auto build = [&](GraphBuilder& builder) {
                const auto [group, start, end] = slices[m[root]];
                if (!results.contains(group)) results[group] = addGemm(builder, *group).id();
                return slice(composite::Var(builder, results[group]), -1, start, end);
            };
            m.replace(build, GraphBuilder::Weights::KeepQuantized);
        });
        return graph;
    }

private:
    using Arrays = std::vector<const Tensor*>;
    struct Group {
        int64_t count = 0;
        /// It holds the merged weights, under the weights that they were made of.
        std::map<std::vector<Constant>, Constant> merged;
    };

    static Arrays arraysOf(const Projections& group) {
        Arrays arrays;
        for (const Projection& member : group) arrays.push_back(storedArrayOf(*member.weights));
        return arrays;
    }

    void count(const Graph& graph) {
        for (const Projections& group : findMergeable(graph)) ++groups_[arraysOf(group)].count;
        for (const Node& node : graph.nodes) {
            for (const ValueId input : node.inputs) {
                if (const Constant& constant = graph.values[input].constant) ++readers_[storedArrayOf(*constant)];
            }
            for (const auto& body : subgraphsOf(node.op)) count(*body);
        }
    }

    composite::Var addGemm(GraphBuilder& builder, const Projections& group) {
        std::vector<std::string> names;
        std::vector<Constant> parts;
        std::vector<double> bias;
        for (const Projection& member : group) {
            for (const std::string& name : member.gemm.names) {
                if (std::ranges::count(names, name) == 0) names.push_back(name);
            }
            parts.push_back(member.weights);
            std::ranges::copy(member.bias ? member.bias->reals() : std::vector<double>(member.columns()),
                              std::back_inserter(bias));
        }
        builder.setNames(names);
        Constant& weights = groups_[arraysOf(group)].merged[parts];
        if (!weights) weights = joinWeights(group);
        const composite::Var y(builder,
                               builder.add(group[0].gemm.op, {group[0].gemm.inputs[0], builder.constant(weights)}));
        const bool hasBias =
            std::ranges::any_of(group, [](const Projection& member) { return member.bias != nullptr; });
        return hasBias ? y + y.constant(Tensor::ofReals(DataType::Float32, {std::ssize(bias)}, bias)) : y;
    }

    std::map<const Tensor*, int64_t> readers_;
    std::map<Arrays, Group> groups_;
};

}  // namespace

Graph withProjectionsMerged(Graph graph) {
    ProjectionMerger merger(graph);
    return merger.merged(std::move(graph));
}

}  // namespace minnow::impl::converter
