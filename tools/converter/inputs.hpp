// Declares a model's inputs, for every importer. It combines the shapes in the source file with those that the user
// fixes with --shape, and gives each dynamic size a symbol.

#pragma once

#include "converter/lowering/composite.hpp"
#include "converter/options.hpp"

namespace minnow::impl::converter {

struct DeclaredInput {
    std::string name;
    TensorType type;
};

/// Returns the symbol "INPUT.AXIS", for a dynamic size that the file does not name.
Dim unnamedSize(const std::string& input, size_t axis);

/// Returns an input's shape in TFLite or MNN, where a negative size is dynamic. Those runtimes let an app resize the
/// fixed sizes too, so a shape of the same rank in `options` replaces the whole shape.
Shape resizableShape(const std::string& input, const Sizes& sizes, const Options& options);

Vars addInputs(GraphBuilder& builder, const std::vector<DeclaredInput>& inputs, const Options& options);

/// Takes a graph in which each size of an input has a symbol of its own, spelled as in core/tensor/size_names.hpp.
/// Returns a map from each of those symbols to the unified symbol that should replace it.
std::map<std::string, std::string> unifySizes(const Graph& graph);

}  // namespace minnow::impl::converter
