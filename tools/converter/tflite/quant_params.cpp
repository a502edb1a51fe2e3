// Reads the scales and zero points of TFLite's quantized tensors, and turns them into the parameters of a Quantize or
// Dequantize. They may be per tensor, per channel or blockwise.

#include <cmath>

#include "converter/raw_data.hpp"
#include "converter/tflite/scope.hpp"
#include "converter/tflite/tensors.hpp"
#include "core/base/integers.hpp"

namespace minnow::impl::tflite {
namespace {

Sizes zeroPointsOf(const wire::Tensor& tensor) {
    const Sizes zeros = numbersOf(tensor.quantization()->zero_point());
    return zeros.empty() ? Sizes{0} : zeros;
}

/// This class describes how a tensor is cut into quantization blocks. Minnow's weights have blocks along one axis only,
/// so it picks the axis with the longest block. Along any other axis, each position gets a copy of its block's value.
class BlockGrid {
public:
    BlockGrid(const wire::Blocks& blocks, Sizes sizes) : sizes_(std::move(sizes)), block_(numbersOf(blocks.shape())) {
        if (block_.empty() && !sizes_.empty()) {
            block_.assign(sizes_.size(), 1);
            block_.back() = blocks.size();
        }
        if (block_.empty() || block_.size() != sizes_.size() || std::ranges::min(block_) < 1)
            invalid("blocks of {} do not fit a tensor {}", toText(block_), toText(sizes_));
        for (const int64_t axis : axesOf(sizes_.size())) {
            counts_.push_back(divideUp(sizes_[axis], block_[axis]));
            if (counts_[axis] > 1 && (counts_[axis_] <= 1 || block_[axis] >= block_[axis_])) axis_ = axis;
        }
    }

    int64_t axis() const { return axis_; }
    int64_t block() const { return block_[axis_]; }

    /// Rearranges scales or zero points for blocks along axis(). `values` has one for each block, or broadcasts to
    /// that.
    Tensor spread(const Tensor& values, DataType type) const {
        Sizes given = values.count() == countOf(counts_) ? counts_ : values.sizes();
        if (given.size() < counts_.size()) given.insert(given.begin(), counts_.size() - given.size(), 1);
        if (!std::ranges::equal(given, counts_, [](int64_t size, int64_t count) { return size == 1 || size == count; }))
            invalid("{} scales or zero points do not fit {} blocks", toText(values.sizes()), toText(counts_));
        Sizes sizes = sizes_;
        for (const int64_t axis : axesOf(sizes.size())) {
            if (axis == axis_ || counts_[axis] == 1) sizes[axis] = counts_[axis];
        }
        Tensor result(type, sizes);
        for (int64_t i = 0; i < result.count(); ++i) {
            int64_t source = 0;
            for (int64_t axis = std::ssize(sizes), rest = i, stride = 1; axis-- > 0; stride *= given[axis]) {
                source += rest % sizes[axis] / (axis == axis_ ? 1 : block_[axis]) % given[axis] * stride;
                rest /= sizes[axis];
            }
            result.setReal(i, values.real(source));
        }
        return result;
    }

private:
    Sizes sizes_;
    Sizes block_;
    Sizes counts_;
    int64_t axis_ = 0;
};

TensorQuantParams blockwiseParams(Scope& scope, Var quants, const wire::Blocks& blocks) {
    if (!quants.constant()) unsupported("only constants may be quantized in blocks");
    const BlockGrid grid(blocks, quants.constant()->sizes());
    const Tensor scales = scope.data(blocks.scales());
    const DataType scaleType = scales.type() == DataType::Float16 ? DataType::Float16 : DataType::Float32;
    TensorQuantParams params{
        cast(quants.constant(grid.spread(scales, scaleType)), DataType::Float32), {}, grid.axis(), grid.block()};
    if (blocks.zero_points() < 0) return params;
    const Tensor zeros = scope.data(blocks.zero_points());
    const auto isQuantType = [type = quants.type()](double zero) {
        return bitsOf(type) <= 8 && zero == std::rint(zero) && zero >= static_cast<double>(lowestOf(type)) &&
               zero <= static_cast<double>(highestOf(type));
    };
    const DataType zeroType = std::ranges::all_of(zeros.reals(), isQuantType) ? quants.type() : DataType::Float32;
    params.zeroPoint = quants.constant(grid.spread(zeros, zeroType));
    return params;
}

}  // namespace

TensorQuantParams quantParamsOf(Scope& scope, int64_t index) {
    const wire::Tensor& tensor = scope.tensor(index);
    if (!isQuantized(tensor)) invalid("\"{}\" is not quantized", scope.nameOf(index));
    const wire::Quantization& params = *tensor.quantization();
    if (const wire::Blocks* blocks = params.details_as_Blocks())
        return blockwiseParams(scope, scope.stored(index), *blocks);
    if (params.details_type() != wire::Details::NONE)
        unsupported("the quantization of \"{}\" is not supported", scope.nameOf(index));
    GraphBuilder& builder = scope.builder();
    const Var scale(
        builder, builder.constant(fromBytes(DataType::Float32, {lengthOf(params.scale())}, bytesOf(params.scale()))));
    const Sizes zeros = zeroPointsOf(tensor);
    // A bias with a scale for each element may name the axis of its weights.
    const int64_t axis = lengthOf(tensor.shape()) == 1 ? 0 : params.axis();
    return {scale, scale.constant(Tensor::ofIntegers(toDataType(tensor.type()), {std::ssize(zeros)}, zeros)), axis};
}

bool isQuantizedPerTensor(const wire::Tensor& tensor) {
    return isQuantized(tensor) && tensor.quantization()->details_type() == wire::Details::NONE &&
           lengthOf(tensor.quantization()->scale()) == 1 && bitsOf(toDataType(tensor.type())) <= 16;
}

bool haveSameQuantParams(const wire::Tensor& a, const wire::Tensor& b) {
    return isQuantizedPerTensor(a) && isQuantizedPerTensor(b) && a.type() == b.type() &&
           a.quantization()->scale()->Get(0) == b.quantization()->scale()->Get(0) && zeroPointsOf(a) == zeroPointsOf(b);
}

}  // namespace minnow::impl::tflite
