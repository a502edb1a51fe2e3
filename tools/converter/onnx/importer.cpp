#include "converter/onnx/importer.hpp"

#include <algorithm>
#include <cctype>

#include "converter/onnx/scope.hpp"
#include "converter/onnx/tensors.hpp"
#include "core/passes/passes.hpp"
#include "onnx.pb.h"

namespace minnow::impl::onnx {
namespace {

ModelProto parse(const Bytes& file) {
    const std::string_view text(reinterpret_cast<const char*>(file.data.get()), file.size);
    if (text.empty()) invalid("the file is empty");
    if (text.starts_with("version https://git-lfs"))
        invalid("it is a Git LFS pointer, not the model (try `git lfs pull`)");
    if (text.starts_with("MINNOW")) invalid("it is a .minnow file already");
    ModelProto model;
    if (file.size > INT32_MAX || !model.ParseFromArray(text.data(), static_cast<int>(file.size)) ||
        !model.has_graph()) {
        invalid("it is not an ONNX model, or it is cut off or damaged");
    }
    return model;
}

/// Exporters write "?" or "None" for sizes that have nothing to do with each other. Each gets a name of its own.
Dim toDim(const TensorShapeProto::Dimension& dim, const std::string& input, int axis) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
    std::string name = dim.dim_param();
    const bool isName =
        !name.empty() && name != "None" && name != "unk" && std::isalpha(static_cast<unsigned char>(name[0])) != 0;
    if (!isName) name = formatted("{}.{}", input, axis);
    std::ranges::replace(name, '?', '_');
    return Dim::symbol(name);
}

TensorType typeOf(const ValueInfoProto& input) {
    if (!input.type().has_tensor_type()) unsupported("only tensors are supported");
    const TypeProto::Tensor& tensor = input.type().tensor_type();
    if (!tensor.has_shape()) unsupported("its rank is not given");
    TensorType type{toDataType(tensor.elem_type()), {}};
    for (int axis = 0; axis < tensor.shape().dim_size(); ++axis)
        type.shape.push_back(toDim(tensor.shape().dim(axis), input.name(), axis));
    return type;
}

}  // namespace

Graph importModel(const Bytes& file, const std::filesystem::path& folder) {
    const ModelProto proto = parse(file);
    ModelState model{.folder = folder};
    for (const OperatorSetIdProto& opset : proto.opset_import()) {
        if (opset.domain().empty() || opset.domain() == "ai.onnx") model.opset = opset.version();
    }
    if (proto.opset_import().empty()) invalid("it names no opset, so it may be cut off");

    GraphBuilder builder;
    Scope scope(model, builder);
    const GraphProto& graph = proto.graph();
    std::set<std::string> initialized;
    for (const TensorProto& tensor : graph.initializer()) initialized.insert(tensor.name());
    for (const ValueInfoProto& input : graph.input()) {
        if (initialized.contains(input.name())) continue;
        const TensorType type = about(formatted("input \"{}\"", input.name()), [&] { return typeOf(input); });
        scope.define(input.name(), {builder, builder.input(input.name(), type)});
    }
    try {
        const Vars outputs = scope.lower(graph);
        for (int i = 0; i < graph.output_size(); ++i) builder.output(graph.output(i).name(), outputs[i].id());
    } catch (const Scope::Spoiled&) {  // NOLINT(bugprone-empty-catch): its cause is among the problems
    }
    if (model.problems.size() == 1) fail(model.fault, "{}", model.problems[0]);
    if (!model.problems.empty())
        fail(model.fault, "{} nodes are in the way:\n  {}", model.problems.size(), joined(model.problems, "\n  "));
    return simplified(builder.finish());
}

}  // namespace minnow::impl::onnx
