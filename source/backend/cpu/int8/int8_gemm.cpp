// The int8 GEMM behind quantized Conv and MatMul: it packs the weights, handles zero points, and quantizes float
// activations dynamically. gemm/gemm.hpp has the driver, and simd/int8/gemm.cpp the microkernel.

#include "backend/cpu/gemm/gemm.hpp"
#include "backend/cpu/int8/int8_panel.hpp"
#include "backend/cpu/int8/keep_in_int8.hpp"

namespace minnow::impl::cpu {
namespace {

/// Multiplies uint8 activations by int8 weights. K is divided into sections, each padded with zero weights to whole
/// dot-product units, so the activations are read a little past the end of each. A section is one tap of a convolution,
/// or a whole kernel row if a tap does not fill whole units.
class Int8Gemm final : public Gemm {
public:
    explicit Int8Gemm(const KernelContext& context)
        : Gemm(context, context.microkernels.int8Dot->panelVectors),
          dot_(*context.microkernels.int8Dot),
          isDynamic_(!readsInt8(region_)) {
        const QuantizedWeights* quantized = context.quantizedOf(region_.inputs[1]);
        if (!quantized) return;
        takeConstantMatrix(context);
        if (const auto* conv = std::get_if<Conv>(&region_.op)) {
            const Shape& shape = region_.inputs[1].layout.shape;
            joinsTaps_ = !shape[1].isMultipleOf(dot_.unit) && conv->groups == 1 && conv->window.dilations.back() == 1 &&
                         shape.back() != 1;
            section_ = (shape[1] * (joinsTaps_ ? shape.back() : 1)).number();
        }
        const QuantizedMatrix matrix(region_.op, *quantized);
        isSymmetric_ = matrix.commonZero() == 128;
        const std::string order = formatted("int8 in {} groups by {}", panels_.back().group + 1, section());
        weights_ = context.packed(region_.inputs[1], order, packedCount(), [&](const float* /*from*/, float* to) {
            for (const Panel& panel : panels_)
                packQuants(matrix, panel, reinterpret_cast<std::byte*>(to) + panel.before * columnBytes());
        });
    }

    std::string suffix() const override { return isDynamic_ ? "_dynamic_int8" : "_int8"; }
    Output::PostOpKind postOpKind() const override { return Output::PostOpKind::Int8; }
    bool joinsTaps() const override { return joinsTaps_; }

    void setRuns(const std::vector<KRun>& runs) override {
        runs_.clear();
        for (const KRun& run : runs) {
            const int64_t length = section() % dot_.unit == 0 ? run.length : section();
            for (int64_t k = 0; k < run.length; k += length)
                runs_.push_back({run.offset + k, roundUp(length, dot_.unit)});
        }
        if (weights_ && isSymmetric_) return;
        Int8Panel ones(paddedDepth(), microkernels_.lanes);
        for (int64_t k = 0; k < depth_; ++k) ones.set(paddedRow(k), 0, 1);
        ones_.resize(Sizes{microkernels_.lanes * columnBytes()});
        ones.packInto(ones_.data(), microkernels_, dot_.unit);
        setColumnQuant(ones_.data(), microkernels_.lanes, 0, 1, 0);
    }

private:
    int64_t section() const { return section_ > 0 ? section_ : std::max<int64_t>(depth_, 1); }
    int64_t paddedRow(int64_t k) const { return k / section() * roundUp(section(), dot_.unit) + k % section(); }
    int64_t paddedDepth() const { return paddedRow(depth_); }
    int64_t columnBytes() const override { return kColumnHeaderBytes + paddedDepth(); }
    int64_t rowBytes() const override { return depth_ / std::max<int64_t>(std::ssize(runs_), 1); }
    /// The scratch holds each row's sum, each row's scale, and then the dynamically quantized rows.
    int64_t ownScratch() const override {
        return 2 * kMaxRows + (isDynamic_ ? roundUp(blocks().tallest() * paddedDepth(), 64) / 4 : 0);
    }

    void packQuants(const QuantizedMatrix& matrix, const Panel& panel, std::byte* to) const {
        Sizes rows;
        for (int64_t k = 0; k < depth_; ++k) rows.push_back(paddedRow(k));
        Int8Panel values(paddedDepth(), panel.width);
        matrix.forEachQuant(panel.column, panel.columns, [&](int64_t k, int64_t c, uint32_t q) {
            values.set(rows[k], c, static_cast<int>(q) - 128);
        });
        values.packInto(to, microkernels_, dot_.unit);
        for (int64_t c = 0; c < panel.columns; ++c)
            setColumnQuant(to, panel.width, c, matrix.scale(0, panel.column + c),
                           matrix.zero(0, panel.column + c) - 128);
    }

    void packPanel(const Panel& panel, const Matrix& b, Addresses addresses, std::byte* to) const override {
        microkernels_.int8->pack(&b.at<uint8_t>(0, 0), b.rowStride, b.columnStride, depth_, panel.columns, panel.width,
                                 dot_.unit, to);
        const QuantParams quant = quantParamsOf(region_.inputs[1], addresses);
        for (int64_t c = 0; c < panel.width; ++c)
            setColumnQuant(to, panel.width, c, quant.scale, static_cast<int32_t>(quant.zeroPoint) - 128);
    }

    Activations prepare(const Activations& a, int64_t rows, int64_t* offsets, float* scratch) const override {
        if (!isDynamic_) return a;
        auto* values = reinterpret_cast<uint8_t*>(scratch + 2 * kMaxRows);
        for (int64_t r = 0, length = paddedDepth(); r < rows; ++r) {
            offsets[r] = r * length;
            scratch[kMaxRows + r] = microkernels_.int8->quantizeRow(
                reinterpret_cast<const float*>(a.data) + a.offsets[r], depth_, values + offsets[r]);
        }
        return {reinterpret_cast<const std::byte*>(values), offsets};
    }

    void multiply(const Job& job) const override {
        const QuantParams input = isDynamic_ ? QuantParams{1, 128} : quantParamsOf(region_.inputs[0], job.addresses);
        const auto multiplyBy = [&](const std::byte* b, int64_t columns, const Requantization& results,
                                    const std::byte* nextB) {
            dot_.gemm({reinterpret_cast<const uint8_t*>(job.a.data) + job.panel->group * job.a.groupStride,
                       job.a.offsets, job.rows, runs_.data(), std::ssize(runs_), b, columns, results, nextB});
        };
        const bool isSymmetric =
            weights_ ? isSymmetric_ : quantParamsOf(region_.inputs[1], job.addresses).zeroPoint == 128;
        if (!isSymmetric && job.startsGroup)
            multiplyBy(ones_.data(), 1, {{1, input.zeroPoint}, reinterpret_cast<std::byte*>(job.scratch), 1, {}},
                       job.b);
        multiplyBy(job.b, job.panel->columns,
                   {input, job.y.data, job.y.rowStride, job.postOps, isDynamic_ ? job.scratch + kMaxRows : nullptr,
                    isSymmetric ? nullptr : job.scratch},
                   job.nextB);
    }

    const Int8DotKernels& dot_;
    bool isDynamic_;
    bool joinsTaps_ = false;
    /// All zero points of the constant weights are 0 in int8, so no row sums are needed.
    bool isSymmetric_ = false;
    int64_t section_ = 0;  ///< A section has this many values of k. 0 stands for the whole depth.
    std::vector<Run> runs_;
    /// A GEMM with this panel, whose first column is all ones, gives the sum of each row.
    Tensor ones_{DataType::UInt8};
};

}  // namespace

std::unique_ptr<Gemm> createInt8Gemm(const KernelContext& context) {
    const auto* matmul = std::get_if<MatMul>(&context.region.op);
    const QuantizedWeights* quantized = context.quantizedOf(context.region.inputs[1]);
    const bool roundsRows =
        matmul && matmul->roundsRows && quantized && suitsInt8Gemm(QuantizedMatrix(context.region.op, *quantized));
    return readsInt8(context.region) || roundsRows ? std::make_unique<Int8Gemm>(context) : nullptr;
}

}  // namespace minnow::impl::cpu
