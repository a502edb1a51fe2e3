// Declares the decomposition of each fast op, for decompose.cpp to dispatch to. A decomposition may use other fast ops.

#pragma once

#include "core/graph/algebra.hpp"

namespace minnow::impl::composite {

Var decomposition(const Softmax& op, const Vars& inputs);
Var decomposition(const Norm& op, const Vars& inputs);
Var decomposition(const Attention& op, const Vars& inputs);
Var decomposition(const Rope& op, const Vars& inputs);
Var decomposition(const Resize& op, const Vars& inputs);
Var decomposition(const GridSample& op, const Vars& inputs);
Var decomposition(const RoiAlign& op, const Vars& inputs);
Var decomposition(const Recurrent& op, const Vars& inputs);
Var decomposition(const RealFft& op, const Vars& inputs);
Var decomposition(const PoolIndices& op, const Vars& inputs);

}  // namespace minnow::impl::composite
