// Bitwise operators on Var, and the published hashes and random generators that are built of them (Philox, Threefry,
// FarmHash). A model that names one of those depends on its exact results.

#pragma once

#include <array>

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

inline Var operator^(Var a, Var b) { return call(Function::BitXor, {a, b}); }
inline Var operator<<(Var x, int64_t bits) { return call(Function::ShiftLeft, {x, cast(x.integer(bits), x.type())}); }
inline Var operator>>(Var x, int64_t bits) { return call(Function::ShiftRight, {x, cast(x.integer(bits), x.type())}); }

/// Reinterprets the little-endian bytes of x as another type. A smaller type adds a last axis, and a larger one removes
/// it.
Var bitCast(Var x, DataType type);

// The next two are the generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". Every word is a
// uint32 tensor.

/// Returns the four output words of Philox4x32 with 10 rounds.
Vars philox(std::array<Var, 2> key, std::array<Var, 4> counter);
/// Returns the two output words of Threefry2x32 with 20 rounds.
Vars threefry(std::array<Var, 2> key, std::array<Var, 2> counter);

/// Returns FarmHash's Fingerprint64, as uint64, of the 4 to 64 bytes on the last axis.
Var farmFingerprint(Var bytes);

}  // namespace minnow::impl::converter
