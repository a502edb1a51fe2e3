// Optional inputs. From IR version 4 on, an initializer that is also listed as an input is only that input's default
// value. The converted file keeps the input, and loading makes it a constant for the sessions that do not feed it.

#pragma once

#include <functional>
#include <set>

#include "converter/lowering/composite.hpp"
#include "converter/onnx/proto.hpp"

namespace minnow::impl::onnx {

using Names = std::set<std::string_view>;

/// Returns the graph with as many defaults kept as inputs as its lowerings allow. `plain` is the graph with all of them
/// as constants, and `lower` lowers the model again with the given names kept as inputs.
Graph withDefaults(const ModelProto& model, Graph plain, const std::function<Graph(const Names& kept)>& lower);

/// Adds an input that holds `value` unless a session feeds it. Its axes are dynamic wherever the model declares no
/// size.
converter::Var addDefault(GraphBuilder& builder, const GraphProto& graph, const std::string& name, Tensor value);

}  // namespace minnow::impl::onnx
