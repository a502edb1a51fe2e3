// The interface between an ONNX node and its lowering: typed access to its inputs and attributes. Each function in ops/
// takes a SourceNode, and returns the node's outputs, built from primitives.

#pragma once

#include <optional>
#include <set>

#include "converter/lowering/algebra.hpp"
#include "converter/onnx/item.hpp"
#include "converter/onnx/proto.hpp"
#include "core/base/error.hpp"

namespace minnow::impl::onnx {

class Scope;

/// This is the newest opset whose changes the lowerings follow. An op of a later one counts as unchanged, as long as it
/// has no attribute, input or output that its lowering does not know.
constexpr int64_t kNewestOpset = 29;

/// Returns the op's name with its domain, such as "Relu" or "com.microsoft.Gelu". The default domain is left out.
std::string qualifiedOp(const NodeProto& node);

/// An ONNX node as its lowering sees it. An attribute that the lowering never asks for is an error.
class SourceNode {
public:
    SourceNode(const NodeProto& proto, Scope& scope) : proto_(proto), scope_(scope) {}

    const NodeProto& proto() const { return proto_; }
    int64_t opset() const;
    Scope& scope() const { return scope_; }
    GraphBuilder& builder() const;
    Var constant(Tensor tensor) const { return {builder(), builder().constant(std::move(tensor))}; }

    /// Returns an input, and throws if it is omitted.
    Var operator[](int index) const;
    std::optional<Var> optional(int index) const;
    Item item(int index) const;
    Vars inputs() const;
    int inputCount() const { return std::ssize(proto_.input); }
    /// Makes `optional` and `[]` return these inputs, so that the lowering of a similar op can take over.
    void replaceInputs(std::vector<std::optional<Var>> inputs) { replaced_ = std::move(inputs); }
    /// Throws if the node has an input at `index` or after it.
    void expectNoInputFrom(int index) const;
    int outputCount() const { return std::ssize(proto_.output); }
    bool wantsOutput(int index) const { return index < outputCount() && !proto_.output[index].empty(); }
    /// Returns whether the first output is read only by Casts to float32.
    bool isOnlyCastToFloat() const;

    bool has(std::string_view name) const;
    /// Returns an integer attribute, clamped to 32 bits so that arithmetic on it cannot overflow. `tensor` returns it
    /// unclamped.
    int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
    /// Returns an integer attribute that must be 0 or 1.
    bool flag(std::string_view name, bool fallback = false);
    double real(std::string_view name, double fallback);
    Sizes integers(std::string_view name, std::optional<Sizes> fallback = std::nullopt);
    /// Returns a list of floats, which is empty if the attribute is absent.
    std::vector<double> reals(std::string_view name);
    std::string text(std::string_view name, std::optional<std::string_view> fallback = std::nullopt);
    std::vector<std::string> texts(std::string_view name);
    DataType type(std::string_view name, std::optional<DataType> fallback = std::nullopt);
    /// Returns a number, list or tensor attribute as a tensor. A string becomes a uint8 tensor of its bytes.
    Tensor tensor(std::string_view name);
    /// Returns the small type of the tensor in an attribute, or null.
    const SmallType* smallTypeOf(std::string_view name);
    const GraphProto& graph(std::string_view name);
    /// Returns the value that `choices` pairs with a string attribute. The first choice is the default.
    template <class T>
    T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
        const std::string given = text(name, choices.begin()->first);
        for (const auto& [spelling, value] : choices) {
            if (spelling == given) return value;
        }
        unsupported("the {} \"{}\" is not supported", name, given);
    }
    /// Returns a list of integers that older opsets give as an attribute, and newer ones as an input.
    std::optional<Var> integersOrInput(std::string_view name, int index);
    /// Accepts an attribute that has no effect on inference.
    void ignore(std::string_view name) { asked_.emplace(name); }

    /// Throws if the node has an attribute that the lowering never read, or in a newer opset such an input.
    void checkAllAsked() const;

private:
    const AttributeProto* find(std::string_view name, int type, bool required);

    const NodeProto& proto_;
    Scope& scope_;
    std::set<std::string, std::less<>> asked_;
    mutable int askedInputs_ = 0;  ///< One more than the last input that was asked for.
    std::vector<std::optional<Var>> replaced_;
};

/// One row of an op table: a name as qualifiedOp() spells it, and the function that lowers that op.
struct Lowering {
    std::string_view op;
    Items (*lower)(SourceNode& node);
};

}  // namespace minnow::impl::onnx
