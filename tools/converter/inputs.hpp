#pragma once

#include "converter/lowering/composite.hpp"
#include "converter/options.hpp"

// A model's inputs, as its file declares them and the user fixes them.

namespace minnow::impl::converter {

struct DeclaredInput {
    std::string name;
    TensorType type;
};

/// A dynamic size that the file does not name.
Dim unnamedSize(const std::string& input, size_t axis);

/// For a format in which a negative size is dynamic, and whose own runtime lets an app resize the others too.
Shape resizableShape(const std::string& input, const Sizes& sizes, const Options& options);

Vars addInputs(GraphBuilder& builder, const std::vector<DeclaredInput>& inputs, const Options& options);

}  // namespace minnow::impl::converter
