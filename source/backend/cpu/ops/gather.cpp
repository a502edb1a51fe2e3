// Gather on the CPU, as copies of whole rows or of single elements. It also reads quantized tables, such as embeddings.

#include <cstring>

#include "backend/cpu/ops/chunked_kernel.hpp"
#include "backend/cpu/ops/picks.hpp"

namespace minnow::impl::cpu {
namespace {

class GatherKernel final : public ChunkedKernel {
public:
    explicit GatherKernel(const KernelContext& context)
        : ChunkedKernel(context, "gather"),
          picks_(context, region_.inputs[0], std::get<Gather>(region_.op).axis, std::span(region_.inputs).subspan(1),
                 region_.output.layout.shape, output_) {}

    Work resize(const Bindings& bindings, int parts) override {
        const Work work = ChunkedKernel::resize(bindings, parts);
        picks_.resize(bindings);
        return work;
    }

private:
    void compute(const Block& block, Addresses addresses, Matrix y, float* scratch) const override {
        const QuantizedWeights* quantized = context_.quantizedOf(region_.inputs[0]);
        picks_.forEachChunk(block, addresses, scratch, [&](const Block& chunk, const Matrix& offsets) {
            const Matrix x = output_.matrix(picks_.base(), addresses, chunk);
            const Matrix to = y.from(chunk.row - block.row, chunk.column - block.column);
            const int64_t run = picks_.picksRows() && x.columnStride == 1 ? chunk.columns : 1;
            if (!quantized) return copy(x, offsets, to, chunk, run > 3);
            const int64_t start = output_.offset(picks_.base(), chunk);
            for (int64_t r = 0; r < chunk.rows; ++r) {
                for (int64_t c = 0; c < chunk.columns; c += run) {
                    const int64_t at = start + r * x.rowStride + c * x.columnStride + offsets.at<int64_t>(r, c);
                    quantized->read(at, run, &to.at<float>(r, c));
                }
            }
        });
    }

    // The arguments are copies, so that no store can alias them.
    static void copy(const Matrix x, const Matrix offsets, const Matrix y, const Block chunk, bool byRows) {
        withElementSize(bitsOf(x.type), [=](auto width) {
            const int64_t columns = chunk.columns;
            const int64_t step = x.columnStride * width;
            const int64_t pickStep = offsets.columnStride;
            for (int64_t r = 0; r < chunk.rows; ++r) {
                const std::byte* from = x.data + r * x.rowStride * width;
                const int64_t* picks = &offsets.at<int64_t>(r, 0);
                std::byte* to = y.data + r * y.rowStride * width;
                if (byRows) {
                    std::memcpy(to, from + *picks * width, columns * width);
                } else if (step == 0 && pickStep == 1) {
#pragma GCC unroll 4
                    for (int64_t c = 0; c < columns; ++c) std::memcpy(to + c * width, from + picks[c] * width, width);
                } else {
                    for (int64_t c = 0; c < columns; ++c)
                        std::memcpy(to + c * width, from + c * step + picks[c * pickStep] * width, width);
                }
            }
        });
    }

    Picks picks_;
};

std::unique_ptr<Kernel> createGather(const KernelContext& context) { return std::make_unique<GatherKernel>(context); }

}  // namespace

const Creator<Create> kGather{Gather::kName, std::nullopt, createGather};

}  // namespace minnow::impl::cpu
