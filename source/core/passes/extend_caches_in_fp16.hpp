// Keeps an fp16 KV cache in fp16. Importers compute in float32, so such a cache arrives widened, extended and rounded
// again. A session undoes that, since only it knows which outputs are state.

#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Rewrites each output fp16(Concat(float32(past), parts...)) as Concat(past, fp16(parts)...), which the other readers
/// of the Concat then widen. That rounds the parts one run earlier, so it applies only to the outputs among `states`,
/// and to those whose parts are fp16 already. A Scatter, after a Reshape and a Pad, may stand in the place of the
/// Concat.
void extendCachesInFp16(Graph& graph, const StatePairs& states);

}  // namespace minnow::impl
