#pragma once

#include "core/schedule/backend.hpp"

namespace minnow::impl::test {

/// The backend, with guard bytes before and after every tensor that a kernel writes. They are set just before its first
/// kernel and read just after its last, and a run fails the test if one has changed. For fixed shapes.
std::unique_ptr<Backend> withGuards(std::unique_ptr<Backend> backend);

}  // namespace minnow::impl::test
