// Pad on the CPU, in any mode, by a table of input offsets for each padded axis. A constant Pad that crops nothing is
// in elementwise_reshape_concat.cpp.

#include <cstring>

#include "backend/cpu/ops/chunked_kernel.hpp"
#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::cpu {
namespace {

class PadKernel final : public ChunkedKernel {
public:
    explicit PadKernel(const KernelContext& context) : ChunkedKernel(context, "pad") {
        const Shape& shape = region_.output.layout.shape;
        TensorView x = region_.inputs[0];
        x.layout.shape = shape;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            if (region_.pads[axis] == 0 && region_.pads[shape.size() + axis] == 0) continue;
            x.layout.strides[axis] = 0;
            // Attaching the position along the axis also keeps that axis from merging with others.
            Layout position{shape, std::vector<Dim>(shape.size())};
            position.strides[axis] = 1;
            tables_.push_back({axis, output_.attach({-1, position})});
        }
        x_ = output_.attach(x);
    }

    Work resize(const Bindings& bindings, int parts) override {
        for (Table& table : tables_) {
            table.before = region_.pads[table.axis].evaluate(bindings);
            table.size = region_.inputs[0].layout.shape[table.axis].evaluate(bindings);
            table.stride = region_.inputs[0].layout.strides[table.axis].evaluate(bindings);
            table.offsets.resize(region_.output.layout.shape[table.axis].evaluate(bindings));
            for (int64_t i = 0; i < std::ssize(table.offsets); ++i) {
                const int64_t source =
                    reference::padSource(std::get<Pad>(region_.op).mode, i - table.before, table.size);
                table.offsets[i] = source < 0 ? kOutside : source * table.stride;
            }
        }
        fillOffset_ = bytesFor(region_.type, region_.inputs[1].layout.offset.evaluate(bindings));
        return ChunkedKernel::resize(bindings, parts);
    }

private:
    /// An offset of about this size marks an element that takes the fill value.
    static constexpr int64_t kOutside = int64_t{1} << 56;

    struct Table {
        size_t axis;
        size_t position;
        int64_t before = 0;
        int64_t size = 0;
        int64_t stride = 0;
        Sizes offsets{};
    };

    // The part of each row that lies inside the input is one copy, and only its ends go through a table.
    void compute(const Block& block, Addresses addresses, Matrix y, float* /*scratch*/) const override {
        const Table* across = nullptr;
        const int64_t* down = nullptr;
        int64_t common = 0;
        for (const Table& table : tables_) {
            const int64_t* entry = table.offsets.data() + output_.offset(table.position, block);
            if (output_.columnStride(table.position) != 0) {
                across = &table;
            } else if (output_.rows().stride(table.position) != 0) {
                down = entry;
            } else {
                common += *entry;
            }
        }
        const Matrix x = output_.matrix(x_, addresses, block);
        const std::byte* const fill = addresses.bytes[region_.inputs[1].storage] + fillOffset_;
        const int64_t* const ends = across ? across->offsets.data() + block.column : nullptr;
        const auto columnOf = [&](int64_t at) { return std::clamp<int64_t>(at - block.column, 0, block.columns); };
        const int64_t first = across ? columnOf(across->before) : 0;
        const int64_t end = across ? columnOf(across->before + across->size) : block.columns;
        const int64_t step = across ? across->stride : x.columnStride;
        withElementSize(bitsOf(x.type), [&](auto width) {
            for (int64_t r = 0; r < block.rows; ++r) {
                const int64_t row = common + (down ? down[r] : 0) + r * x.rowStride;
                std::byte* const to = y.data + r * y.rowStride * width;
                const auto copyEach = [&](int64_t from, int64_t until) {
                    for (int64_t c = from; c < until; ++c) {
                        const int64_t offset = row + (ends ? ends[c] : c * step);
                        std::memcpy(to + c * width, offset < kOutside / 2 ? x.data + offset * width : fill, width);
                    }
                };
                if (row >= kOutside / 2 || step != 1 || end - first < 4) {
                    copyEach(0, block.columns);
                    continue;
                }
                copyEach(0, first);
                std::memcpy(to + first * width, x.data + (row + (ends ? ends[first] : 0)) * width,
                            (end - first) * width);
                copyEach(end, block.columns);
            }
        });
    }

    std::vector<Table> tables_;
    size_t x_ = 0;
    int64_t fillOffset_ = 0;
};

std::unique_ptr<Kernel> createPad(const KernelContext& context) {
    if (std::get<Pad>(context.region.op).mode == Pad::Mode::Fill &&
        std::ranges::all_of(context.region.pads, &Dim::isNonNegative))
        return createFilledPad(context);
    return std::make_unique<PadKernel>(context);
}

}  // namespace

const Creator<Create> kPad{Pad::kName, std::nullopt, createPad};

}  // namespace minnow::impl::cpu
