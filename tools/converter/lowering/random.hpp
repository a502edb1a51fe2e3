// Lowers random ops, for every importer. Each is a counter-based generator over a RandomKey, so its noise is new in
// each run and each iteration of a loop. With a `seed`, all sessions draw the same sequence. A `shape` is an int64
// list.

#pragma once

#include <optional>

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

/// Returns float32 numbers that are uniform in the open interval (0, 1).
Var randomUniform(Var shape, std::optional<uint64_t> seed);

/// Returns normally distributed float32 numbers with a mean of 0 and a variance of 1.
Var randomNormal(Var shape, std::optional<uint64_t> seed);

/// Samples classes from the softmax of `logits` [batch, classes]. `count` is a list of one element. The result is
/// [batch, count].
Var multinomial(Var logits, Var count, DataType type, std::optional<uint64_t> seed);

}  // namespace minnow::impl::converter
