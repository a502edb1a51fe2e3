// Helps importers to emit Attention and Rope, on tensors [batch, heads, positions, depth].

#pragma once

#include "converter/lowering/algebra.hpp"
#include "core/composite/attention.hpp"

namespace minnow::impl::converter {

/// Converts [batch, positions, heads * depth] to [batch, heads, positions, depth].
inline Var splitHeads(Var x, int64_t heads) { return moveAxis(splitAxis(x, 2, {heads, -1}), 2, 1); }
/// Converts [batch, positions, heads, depth], which Attention returns, to [batch, positions, heads * depth].
inline Var joinHeads(Var x) { return mergeAxes(x, 2, 4); }

/// This class collects the attributes and the inputs of an Attention.
class AttentionBuilder {
public:
    /// A scale of 0 means 1 / sqrt(depth), and a soft cap of 0 or less means none.
    AttentionBuilder(Var queries, Var keys, Var values, double scale, double softCap = 0);

    /// These take a tensor that is broadcast to [batch, heads, queries, keys], and may be called several times.
    void addMask(Var isVisible);
    void addBias(Var bias);
    /// Sets the op's window. `starts` lists the first query's position, for all of the batch or for each member.
    void setWindow(int64_t before, int64_t after, Var starts);
    void zeroNaN() { op_.zeroesNaN = true; }

    /// Returns the op's result, which is [batch, queries, heads, value depth].
    Var result() const;
    /// These return the scores and their softmax, in parts. They cost nothing unless they are used.
    Var scores() const;
    Var weights() const;

private:
    Vars inputs() const;

    Attention op_;
    Vars qkv_;
    std::optional<Var> mask_;
    std::optional<Var> bias_;
    std::optional<Var> starts_;
};

/// Applies rotary position embedding (RoPE) to the first pairs of each head. The cosines and sines are
/// [batch, positions, pairs]. A pair is two neighbouring elements if `interleaved`, else one element from each half.
Var rotate(Var x, Var cosines, Var sines, bool interleaved);

}  // namespace minnow::impl::converter
