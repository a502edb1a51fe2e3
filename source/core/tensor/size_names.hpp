// The names of dynamic sizes. A source model may give one name to input sizes that nothing in it makes equal. Each of
// them is then a symbol of its own, NAME, NAME#2, NAME#3 and so on, and users see NAME for all.

#pragma once

#include <string>

namespace minnow::impl {

/// Returns the symbol for the `index`-th of the sizes of one name, counted from 0.
std::string namesakeSymbol(const std::string& name, size_t index);

/// Returns a symbol, or the text of a Dim, as the source model would spell it.
std::string asDeclared(std::string text);

}  // namespace minnow::impl
