// Brings Var, its operators and the functions of core over it into the converter's namespace. Every lowering is a plain
// function that is written with them.

#pragma once

#include "core/composite/decompose.hpp"
#include "core/graph/algebra.hpp"

namespace minnow::impl::converter {

using namespace composite;

}  // namespace minnow::impl::converter
