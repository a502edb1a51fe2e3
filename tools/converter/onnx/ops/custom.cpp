// Keeps an unknown op as a Custom node, if the options allow it. The op's attributes become constant inputs after its
// own.

#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/scope.hpp"

namespace minnow::impl::onnx {

// An output has the type and rank that the model declares for it, or else those of the first input.
Items keepAsCustom(SourceNode& n) {
    Custom op{qualifiedOp(n.proto())};
    Vars inputs;
    for (int i = 0; i < n.inputCount(); ++i)
        inputs.push_back(n.optional(i).value_or(n.constant(Tensor(DataType::Float32, {0}))));
    for (const std::string_view name : n.proto().output) {
        const ValueInfoProto* info = n.scope().declaration(name);
        const TypeProto::Tensor& declared = info ? *info->type.tensorType : TypeProto::Tensor();
        const DataType type = declared.elemType != 0 ? toDataType(declared.elemType) : n[0].type();
        Sizes sizes(declared.shape ? 0 : n[0].rank(), -1);
        for (const auto& dim : declared.shape->dim) sizes.push_back(std::max<int64_t>(dim.dimValue.value_or(-1), -1));
        op.outputs.push_back({isHalfPrecision(type) ? DataType::Float32 : type, sizes});
    }
    for (const AttributeProto& attribute : n.proto().attribute) {
        op.attributes.emplace_back(attribute.name);
        inputs.push_back(n.constant(n.tensor(attribute.name)));
    }
    return addNode(op, inputs);
}

}  // namespace minnow::impl::onnx
