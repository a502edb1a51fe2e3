#pragma once

#include <array>

#include "converter/lowering/shapes.hpp"

// Arithmetic on the bits of integers, and the published hashes and random generators that are built of it. A model that
// names one of those depends on its exact results.

namespace minnow::impl::converter {

inline Var operator^(Var a, Var b) { return call(Function::BitXor, {a, b}); }
inline Var operator<<(Var x, int64_t bits) { return call(Function::ShiftLeft, {x, cast(x.integer(bits), x.type())}); }
inline Var operator>>(Var x, int64_t bits) { return call(Function::ShiftRight, {x, cast(x.integer(bits), x.type())}); }

/// Reads the same little-endian bytes as another type. A narrower type adds a last axis, and a wider one takes it away.
Var bitCast(Var x, DataType type);

// The generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". Every word is a uint32 tensor.

/// Philox4x32, with 10 rounds.
Vars philox(std::array<Var, 2> key, std::array<Var, 4> counter);
/// Threefry2x32, with 20 rounds.
Vars threefry(std::array<Var, 2> key, std::array<Var, 2> counter);

/// FarmHash's Fingerprint64, as uint64, of each run of 4 to 64 bytes on the last axis.
Var farmFingerprint(Var bytes);

}  // namespace minnow::impl::converter
