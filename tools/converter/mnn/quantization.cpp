// Reproduces the int8 arithmetic of a model that MNN has quantized. Such a model keeps its float ops, and records
// quantization parameters for each tensor. MNN computes an op in int8 if it has a kernel for it and all of the op's
// tensors have parameters. Scope puts a Quantize and a Dequantize on the same tensors.

#include "converter/lowering/quantization.hpp"
#include "converter/mnn/scope.hpp"

namespace minnow::impl::mnn {
namespace {

bool isAmong(const wire::Op& op, std::initializer_list<Kind> kinds) { return std::ranges::count(kinds, op.kind()) > 0; }

}  // namespace

const wire::Quantization* quantizationOf(const wire::Description& description) {
    const wire::Quantization* given = description.quantization();
    return given && given->scale() != 0 && given->type() == wire::Type::Int8 ? given : nullptr;
}

const wire::Quantization* inheritedQuantization(const wire::Op& op, const std::vector<MnnTensor>& inputs) {
    const bool keepsValues =
        isAmong(op, {Kind::ConvertTensor, Kind::ExpandDims, Kind::Flatten, Kind::Identity, Kind::Interp, Kind::Padding,
                     Kind::Permute, Kind::Pooling, Kind::Raster, Kind::ReLU, Kind::ReLU6, Kind::Reshape, Kind::Slice,
                     Kind::SliceTf, Kind::Squeeze, Kind::StridedSlice, Kind::Transpose, Kind::Unsqueeze});
    return keepsValues && !inputs.empty() ? inputs[0].quantization : nullptr;
}

bool runsInInt8(const wire::Op& op, const std::vector<MnnTensor>& inputs) {
    const auto isDescribed = [](const MnnTensor& x) { return x.quantization && isFloat(x.var.type()); };
    if (inputs.empty() || !std::ranges::all_of(inputs, isDescribed)) return false;
    if (isAmong(op, {Kind::Convolution, Kind::ConvolutionDepthwise}))
        return inputs.size() == 1 && !orEmpty(op.parameter_as_Convolution()).weights();
    if (op.kind() == Kind::UnaryOp) return orEmpty(op.parameter_as_UnaryOp()).int8_table() != nullptr;
    return isAmong(op, {Kind::BinaryOp, Kind::Eltwise, Kind::Interp, Kind::LayerNorm, Kind::Pooling, Kind::PReLU,
                        Kind::Scale, Kind::Softmax});
}

MnnTensor rounded(const MnnTensor& x, const wire::Op* producer) {
    if (x.isRounded || !isFloat(x.var.type())) return x;
    const wire::Quantization& q = *x.quantization;
    if (!(q.zero() >= INT8_MIN && q.zero() <= INT8_MAX)) invalid("the zero point {} is not an int8", q.zero());
    const TensorQuantParams params{x.var.scalar(q.scale()), cast(x.var.scalar(q.zero()), DataType::Int8)};
    const wire::Window& window = orEmpty(orEmpty(orEmpty(producer).parameter_as_Convolution()).window());
    const float low = window.relu() || window.relu6() ? INT8_MIN : q.low();
    const bool hasSmallerRange = low > INT8_MIN || q.high() < INT8_MAX;
    const Var y =
        hasSmallerRange ? clip(x.var, (low - q.zero()) * q.scale(), (q.high() - q.zero()) * q.scale()) : x.var;
    return {dequantize(quantize(y, params, DataType::Int8), params), x.order, {}, x.quantization, true};
}

}  // namespace minnow::impl::mnn
