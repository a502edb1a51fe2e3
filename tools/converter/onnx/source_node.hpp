#pragma once

#include <optional>
#include <set>

#include "converter/lowerings.hpp"
#include "core/base/error.hpp"

namespace minnow::impl::onnx {

using namespace converter;

class AttributeProto;
class GraphProto;
class NodeProto;
class Scope;

/// An ONNX node as its lowering sees it. An attribute that the lowering never asks for is an error.
class SourceNode {
public:
    SourceNode(const NodeProto& proto, Scope& scope) : proto_(proto), scope_(scope) {}

    int64_t opset() const;
    Scope& scope() const { return scope_; }
    GraphBuilder& builder() const;
    Var constant(Tensor tensor) const { return {builder(), builder().constant(std::move(tensor))}; }

    /// An input, which must be there.
    Var operator[](int index) const;
    std::optional<Var> optional(int index) const;
    Vars inputs() const;
    int outputCount() const;
    bool wantsOutput(int index) const;

    bool has(std::string_view name) const;
    int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
    /// An integer that must be 0 or 1.
    bool flag(std::string_view name, bool fallback = false);
    double real(std::string_view name, double fallback);
    Sizes integers(std::string_view name, std::optional<Sizes> fallback = std::nullopt);
    std::vector<double> reals(std::string_view name);
    Tensor tensor(std::string_view name);
    const GraphProto& graph(std::string_view name);
    /// The value beside the attribute's text. The first is the default.
    template <class T>
    T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
        const std::string given = text(name, choices.begin()->first);
        for (const auto& [spelling, value] : choices) {
            if (spelling == given) return value;
        }
        unsupported("the {} \"{}\" is not supported", name, given);
    }
    /// A list that older opsets give as an attribute, and newer ones as a constant input.
    std::optional<Sizes> integersOrInput(std::string_view name, int index);
    /// For an attribute that has no effect on inference.
    void ignore(std::string_view name) { asked_.emplace(name); }

    void checkAllAsked() const;

private:
    const AttributeProto* find(std::string_view name, int type, bool required);
    std::string text(std::string_view name, std::string_view fallback);

    const NodeProto& proto_;
    Scope& scope_;
    std::set<std::string, std::less<>> asked_;
};

/// What a lowering returns: the node's outputs.
struct Results : Vars {
    Results(Var only) : Vars{only} {}                    // NOLINT(google-explicit-constructor)
    Results(Vars several) : Vars(std::move(several)) {}  // NOLINT(google-explicit-constructor)
};

struct Lowering {
    std::string_view op;
    Results (*lower)(SourceNode& node);
};

}  // namespace minnow::impl::onnx
