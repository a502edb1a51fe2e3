// Unifies the dynamic sizes of an ONNX model's inputs. Exporters give one name to sizes that differ, which ONNX Runtime
// accepts, but kernels fuse only where sizes are known to be equal. So sizes of one name share a symbol where a node
// brings them together, and only there.

#include <algorithm>
#include <set>

#include "converter/inputs.hpp"
#include "core/tensor/size_names.hpp"

namespace minnow::impl::converter {
namespace {

int countLayers(const Graph& graph) {
    int count = 0;
    for (const Node& node : graph.nodes) {
        count += isA<MatMul, Conv>(node.op) ? 1 : 0;
        count += isA<Attention>(node.op) ? 2 : 0;
        for (const auto& body : subgraphsOf(node.op)) count += countLayers(*body);
    }
    return count;
}

/// This class is a union-find structure over the symbols of the inputs.
class SizeUnifier {
public:
    explicit SizeUnifier(const Graph& graph) : unifiesBroadcasts_(countLayers(graph) > 1) {
        Bindings samples;
        for (const Port& input : graph.inputs) {
            for (const Dim& size : graph.values[input.value].shape) {
                if (!size.symbolName()) continue;
                const std::string name = asDeclared(*size.symbolName());
                const int64_t index = std::ssize(samples);
                declared_[*size.symbolName()] = samples.try_emplace(name, 97 + index * (index + 5)).first->second;
                sources_[size.text()] = {symbols_.size()};
                symbols_.push_back({*size.symbolName(), name, symbols_.size()});
            }
        }
        visit(graph);
    }

    std::map<std::string, std::string> renaming() const {
        std::map<std::string, std::string> renamed;
        std::map<std::string, size_t> counts;
        for (size_t i = 0; i < symbols_.size(); ++i) {
            const auto& [own, name, parent] = symbols_[i];
            renamed[own] = parent == i ? namesakeSymbol(name, counts[name]++) : renamed[symbols_[rootOf(i)].own];
        }
        return renamed;
    }

private:
    struct Symbol {
        std::string own;
        std::string name;
        size_t parent;  ///< This is an earlier symbol that this one is unified with, or else itself.
    };

    size_t rootOf(size_t symbol) const {
        while (symbols_[symbol].parent != symbol) symbol = symbols_[symbol].parent;
        return symbol;
    }

    /// Returns the roots of the input symbols that a size depends on.
    std::set<size_t> rootsIn(const Dim& size) const {
        const std::string text = size.text();
        std::set<size_t> roots;
        for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
            if (text[start] == ' ') ++start;
            const size_t quoted = text[start] == '\'' ? text.find('\'', start + 1) : start;
            end = std::min(text.find_first_of("()+-*,", quoted), text.size());
            const auto found = sources_.find(text.substr(start, end - start));
            if (found == sources_.end()) continue;
            for (const size_t symbol : found->second) roots.insert(rootOf(symbol));
        }
        return roots;
    }

    /// Handles two sizes that a node brings together. If their declared names make them equal, this unifies the symbols
    /// in which they differ.
    void meet(const Dim& a, const Dim& b) {
        if (a == b || a.evaluate(declared_) != b.evaluate(declared_)) return;
        const std::set<size_t> left = rootsIn(a);
        const std::set<size_t> right = rootsIn(b);
        for (const size_t x : left) {
            for (const size_t y : right) {
                if (right.contains(x) || left.contains(y) || symbols_[x].name != symbols_[y].name) continue;
                const auto [first, second] = std::minmax({rootOf(x), rootOf(y)});
                symbols_[second].parent = first;
            }
        }
    }

    /// Handles two shapes that are broadcast against each other, except in their last `skipped` axes. One size may then
    /// be 1 while the other is not, which only separate symbols allow. But separate symbols would cost a fusion in each
    /// layer, so a model with several layers unifies them.
    void broadcast(const Shape& a, const Shape& b, size_t skipped = 0) {
        for (size_t i = skipped; unifiesBroadcasts_ && i < std::min(a.size(), b.size()); ++i)
            meet(a[a.size() - 1 - i], b[b.size() - 1 - i]);
    }

    void findMeetings(const Op& op, Operands inputs) {
        const Shape& x = inputs[0]->shape;
        if (const auto* concat = std::get_if<Concat>(&op)) {
            for (const Operand* part : inputs) {
                for (const int64_t axis : axesOf(x.size(), {concat->axis})) meet(x[axis], part->shape[axis]);
            }
        } else if (isA<MatMul>(op)) {
            meet(x.back(), inputs[1]->shape.end()[-2]);
            broadcast(x, inputs[1]->shape, 2);
        } else if (const auto* attention = std::get_if<Attention>(&op)) {
            const Shape& keys = inputs[1]->shape;
            for (const int axis : {0, 3}) meet(x[axis], keys[axis]);
            for (const int axis : {0, 1, 2}) meet(keys[axis], inputs[2]->shape[axis]);
            for (size_t i = Attention::maskInput(); i < attention->startsInput(); ++i)
                broadcast({x[0], x[1], x[2], keys[2]}, inputs[i]->shape);
        } else if (isA<Rope>(op)) {
            broadcast(x, inputs[1]->shape, 1);
        } else if (isA<Expand>(op)) {
            broadcast(x, *inputs[1]->elements);
        } else if (isA<Elementwise, Gather, Scatter>(op)) {
            const Operands together = inputs.subspan(isA<Elementwise>(op) ? 0 : 1);
            for (size_t i = 0; i < together.size(); ++i) {
                for (const Operand* earlier : together.first(i)) broadcast(earlier->shape, together[i]->shape);
            }
        }
    }

    void visit(const Graph& graph) {
        for (const Node& node : graph.nodes) {
            const std::vector<const Operand*> inputs = graph.operandsOf(node);
            for (const auto& body : subgraphsOf(node.op)) visit(*body);
            if (needsPlan(node.op)) continue;
            // The builder has replaced each long expression with a new symbol, so the expression is inferred again
            // here.
            const Shape spelled = inferTypes(node.op, inputs)[0].shape;
            const Shape& shape = graph.resultOf(node).shape;
            for (size_t axis = 0; axis < shape.size(); ++axis) {
                if (shape[axis] == spelled[axis] || !shape[axis].symbolName()) continue;
                declared_[*shape[axis].symbolName()] = spelled[axis].evaluate(declared_);
                sources_[shape[axis].text()] = rootsIn(spelled[axis]);
            }
            if (isA<Reshape>(node.op)) meet(product(inputs[0]->shape), product(shape));
            findMeetings(node.op, inputs);
        }
    }

    bool unifiesBroadcasts_;
    std::vector<Symbol> symbols_;
    Bindings declared_;  ///< Each symbol has a sample value here, which is equal for symbols of one name.
    /// This maps a symbol's text to the input symbols that it depends on.
    std::map<std::string, std::set<size_t>> sources_;
};

}  // namespace

std::map<std::string, std::string> unifySizes(const Graph& graph) { return SizeUnifier(graph).renaming(); }

}  // namespace minnow::impl::converter
