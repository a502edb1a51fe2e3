#include "core/passes/passes.hpp"

namespace minnow::impl {

void raiseFastOps(Graph& /*graph*/) {}

}  // namespace minnow::impl
