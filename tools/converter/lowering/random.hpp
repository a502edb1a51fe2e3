#pragma once

#include <optional>

#include "converter/lowering/shapes.hpp"

// Random ops, for every importer. Each is a counter-based generator over a RandomKey, so its noise is new in each run
// and each iteration of a loop. With a `seed`, all sessions draw the same sequence. A `shape` is an int64 list.

namespace minnow::impl::converter {

/// float32 numbers that are uniform between 0 and 1, and are never either.
Var randomUniform(Var shape, std::optional<uint64_t> seed);

/// float32 numbers with a mean of 0 and a variance of 1.
Var randomNormal(Var shape, std::optional<uint64_t> seed);

/// Draws classes by the softmax of `logits` [batch, classes]. `count` is a list of one. The result is [batch, count].
Var multinomial(Var logits, Var count, DataType type, std::optional<uint64_t> seed);

}  // namespace minnow::impl::converter
