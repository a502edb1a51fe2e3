// The values of an ONNX graph during lowering: tensors, sequences and optionals. The runtime has only tensors, so each
// item is a list of Vars. Lowerings read items from a SourceNode and return them.

#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::onnx {

using namespace converter;

struct SmallType;

/// The value that a name in an ONNX graph stands for. Nothing is an omitted input or an empty optional. A Sequence has
/// a known length and one part for each element. A Stack is a sequence of dynamic length, as sequences.hpp describes.
struct Item {
    enum class Kind : uint8_t { Nothing, Tensor, Sequence, Stack };
    static constexpr int64_t kRagged = -1;   ///< The elements may differ on this axis.
    static constexpr int64_t kUniform = -2;  ///< The elements have one size on this axis, which is dynamic.

    Item() = default;
    Item(Var tensor) : kind(Kind::Tensor), parts{tensor} {}  // NOLINT(google-explicit-constructor)
    Item(Var tensor, const SmallType* type) : kind(Kind::Tensor), parts{tensor}, smallType(type) {}
    Item(Kind kind, Vars parts) : kind(kind), parts(std::move(parts)) {}

    Var tensor() const {
        if (kind != Kind::Tensor) unsupported("only a tensor is supported here, not a sequence or an empty optional");
        return parts[0];
    }
    const Vars& sequence() const {
        if (kind != Kind::Sequence) invalid("it needs a sequence");
        return parts;
    }

    bool isSequence() const { return kind == Kind::Sequence || kind == Kind::Stack; }

    Kind kind = Kind::Nothing;
    Vars parts;
    Sizes elementSizes{};                  ///< A Stack has a fixed size, kRagged or kUniform for each axis.
    const SmallType* smallType = nullptr;  ///< The tensor's type in the model, if a wider type holds it here.
};

struct Items : std::vector<Item> {
    Items() = default;
    Items(Var only) : vector{Item(only)} {}                                 // NOLINT(google-explicit-constructor)
    Items(const Item& only) : vector{only} {}                               // NOLINT(google-explicit-constructor)
    Items(const Vars& several) : vector(several.begin(), several.end()) {}  // NOLINT(google-explicit-constructor)

    Vars tensors() const {
        Vars all;
        for (const Item& item : *this) all.push_back(item.tensor());
        return all;
    }
    /// Returns the parts of all items in one list, which is how they pass in and out of an If or a Loop.
    Vars parts() const {
        Vars all;
        for (const Item& item : *this) all.insert(all.end(), item.parts.begin(), item.parts.end());
        return all;
    }
    /// Returns a copy of the items in which each part is replaced by the result of one call of `next`.
    Items withParts(const auto& next) const {
        Items items = *this;
        for (Item& item : items) {
            for (Var& part : item.parts) part = next();
        }
        return items;
    }
};

}  // namespace minnow::impl::onnx
