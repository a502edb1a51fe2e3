// Brings Var and its operators into the converter's namespace. Every lowering is a plain function that is written with
// them.

#pragma once

#include "core/graph/var.hpp"

namespace minnow::impl::converter {

using namespace composite;

}  // namespace minnow::impl::converter
