#pragma once

#include "converter/var.hpp"

namespace minnow::impl::onnx {

using namespace converter;

/// What a name of an ONNX graph stands for. Sequences and optionals exist only here: their lengths are known.
struct Item {
    enum class Kind : uint8_t { Nothing, Tensor, Sequence };

    Item() = default;
    Item(Var tensor) : kind(Kind::Tensor), parts{tensor} {}  // NOLINT(google-explicit-constructor)
    Item(Kind kind, Vars parts) : kind(kind), parts(std::move(parts)) {}

    Var tensor() const {
        if (kind != Kind::Tensor) unsupported("only a tensor is supported here, not a sequence or an empty optional");
        return parts[0];
    }
    const Vars& sequence() const {
        if (kind != Kind::Sequence) invalid("it needs a sequence");
        return parts;
    }

    Kind kind = Kind::Nothing;
    Vars parts;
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
};

}  // namespace minnow::impl::onnx
