// Wraps a backend to catch kernels that write outside their outputs.

#pragma once

#include "core/schedule/backend.hpp"

namespace minnow::impl::test {

/// Returns `backend` with guard bytes before and after every tensor that a kernel writes. They are set just before the
/// tensor's first kernel and read just after its last, and a run fails the test if one has changed. The graph's shapes
/// must be fixed.
std::unique_ptr<Backend> withGuards(std::unique_ptr<Backend> backend);

}  // namespace minnow::impl::test
