#pragma once

#include <functional>
#include <set>

#include "converter/lowering/composite.hpp"
#include "converter/onnx/proto.hpp"

// From IR version 4 on, an initializer that is also listed as an input is only that input's default. The file keeps the
// input, and loading makes it a constant for the sessions that do not give it.

namespace minnow::impl::onnx {

using Names = std::set<std::string_view>;

/// Returns the model with as many defaults kept as inputs as its lowerings allow. `plain` has them all as constants,
/// and `lower` lowers the model again with these kept.
Graph withDefaults(const ModelProto& model, Graph plain, const std::function<Graph(const Names& kept)>& lower);

/// Adds an input that holds `value` until it is given. It is dynamic wherever the model declares no size for it.
converter::Var addDefault(GraphBuilder& builder, const GraphProto& graph, const std::string& name, Tensor value);

}  // namespace minnow::impl::onnx
