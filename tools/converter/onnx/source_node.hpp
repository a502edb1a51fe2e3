#pragma once

#include <optional>
#include <set>

#include "converter/lowering/algebra.hpp"
#include "converter/onnx/item.hpp"
#include "converter/onnx/proto.hpp"
#include "core/base/error.hpp"

namespace minnow::impl::onnx {

class Scope;

/// The newest opset whose changes the lowerings follow. An op of a later one counts as unchanged, as long as it has no
/// attribute, input or output that its lowering does not know.
constexpr int64_t kNewestOpset = 29;

/// Such as "Relu" or "com.microsoft.Gelu".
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

    /// An input, which must be there.
    Var operator[](int index) const;
    std::optional<Var> optional(int index) const;
    Item item(int index) const;
    Vars inputs() const;
    int inputCount() const;
    /// From now on `optional` gives these, so that the lowering of a like op can take over.
    void replaceInputs(std::vector<std::optional<Var>> inputs) { replaced_ = std::move(inputs); }
    /// Refuses the inputs from `index` on.
    void expectNoInputFrom(int index) const;
    int outputCount() const;
    bool wantsOutput(int index) const;
    /// Whether nothing but Casts to float32 read its first output.
    bool isOnlyCastToFloat() const;

    bool has(std::string_view name) const;
    /// Clamped to 32 bits, so that arithmetic on it cannot overflow. `tensor` gives it whole.
    int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
    /// An integer that must be 0 or 1.
    bool flag(std::string_view name, bool fallback = false);
    double real(std::string_view name, double fallback);
    Sizes integers(std::string_view name, std::optional<Sizes> fallback = std::nullopt);
    std::vector<double> reals(std::string_view name);
    std::string text(std::string_view name, std::optional<std::string_view> fallback = std::nullopt);
    std::vector<std::string> texts(std::string_view name);
    DataType type(std::string_view name, std::optional<DataType> fallback = std::nullopt);
    /// An attribute of any kind that holds numbers. A text is its bytes.
    Tensor tensor(std::string_view name);
    /// Returns the small type of the tensor in an attribute, or null.
    const SmallType* smallTypeOf(std::string_view name);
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
    /// A list that older opsets give as an attribute, and newer ones as an input.
    std::optional<Var> integersOrInput(std::string_view name, int index);
    /// For an attribute that has no effect on inference.
    void ignore(std::string_view name) { asked_.emplace(name); }

    void checkAllAsked() const;

private:
    const AttributeProto* find(std::string_view name, int type, bool required);

    const NodeProto& proto_;
    Scope& scope_;
    std::set<std::string, std::less<>> asked_;
    mutable int askedInputs_ = 0;  ///< One more than the last input that was asked for.
    std::vector<std::optional<Var>> replaced_;
};

struct Lowering {
    std::string_view op;
    Items (*lower)(SourceNode& node);
};

}  // namespace minnow::impl::onnx
