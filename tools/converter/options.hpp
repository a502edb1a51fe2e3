#pragma once

#include <map>
#include <string>

#include "core/graph/dim.hpp"

namespace minnow::impl::converter {

struct Options {
    /// Fixes the shapes of these inputs, and with them each size of the same name.
    std::map<std::string, Sizes> shapes;
    /// Keep an unknown op, for the app to supply.
    bool allowCustomOps = false;
};

}  // namespace minnow::impl::converter
