// The kernel that reduces sets of elements in up to four passes, and then maps each element by the results. Norm and
// Softmax run on it (norm.cpp), and so do the reductions that routes/row_reductions.cpp fuses.

#pragma once

#include "backend/gpu/codegen/kernel_spec.hpp"

namespace minnow::impl::gpu {

/// The sets that passes.kernel reduces, in a tensor whose coordinates are (row, line, column).
struct Sets {
    Dim rows;
    Dim lines;
    Dim columns;
    /// A set is this many adjacent columns of all of a row's lines. If it is 0, a set is a whole row.
    int64_t span = 0;
    /// Each set is shared among this many workgroups. With more than one, there are two launches.
    int64_t parts = 1;
    bool merges = false;  ///< This is the second of those launches.

    /// Returns the number of teams of invocations, and the number of vectors that each team reduces.
    Dim teams() const;
    Dim count() const;
};

/// Defines the macros for the sets, and lists the variants. The store must be defined already, and so must these
/// macros, unless `body` defines them. They may use the coordinates `row`, `line` and `c`, and the results
/// `held[pass]`.
///
///     LOAD                 the vector x, which the kernel keeps if it can
///     START(pass), COMBINE(pass, a, b), IS_MEAN(pass)   the pass's reduction
///     TAKE(pass, x)        what it reduces
///     MERGE(pass, first, last, size)   what it reduces of a part of that size, with these results of its passes
///     FINISH(pass)         what replaces held[pass]
///     MAP(x)               the result
KernelSpec finishPasses(Generator& generator, std::string family, std::string_view body, int64_t passes,
                        const Sets& sets, const Hints& hints);

}  // namespace minnow::impl::gpu
