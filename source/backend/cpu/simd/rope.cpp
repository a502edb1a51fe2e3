// The microkernel of the rotary position embedding, for pairs that are adjacent and for pairs that lie in two halves.

#include "backend/cpu/microkernels/attention.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"
#include "backend/cpu/simd/shuffles.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

void rope(const RopeBlock& given) {
    const RopeBlock block = given;  // The block is copied so that no store can alias it.
    const int64_t pairs = block.pairs;
    const int64_t second = block.isPerPair ? 0 : pairs;
    for (int64_t r = 0; r < block.rows; ++r) {
        const float* x = block.x.data + r * block.x.rowStride;
        const float* cosines = block.cosines.data + r * block.cosines.rowStride;
        const float* sines = block.sines.data + r * block.sines.rowStride;
        float* y = block.y + r * block.yStride;
        if (block.interleaved) {
            forEachVector(2 * pairs, [&](int64_t c, auto lanes) MINNOW_LAMBDA {
                const auto entries = [&](const float* table) MINNOW_LAMBDA {
                    if (!block.isPerPair) return lanes.load(table + c);
                    const Floats half = Lanes(pairs - c / 2).load(table + c / 2);
                    return shuffled(half, half, [](int i) { return i / 2; });
                };
                const Floats own = lanes.load(x + c);
                const Floats other = shuffled(own, -own, [](int i) { return i % 2 == 0 ? kLanes + i + 1 : i - 1; });
                lanes.store(y + c, own * entries(cosines) + other * entries(sines));
            });
        } else {
            forEachVector(pairs, [&](int64_t c, auto lanes) MINNOW_LAMBDA {
                const Floats a = lanes.load(x + c);
                const Floats b = lanes.load(x + pairs + c);
                lanes.store(y + c, a * lanes.load(cosines + c) - b * lanes.load(sines + c));
                lanes.store(y + pairs + c, b * lanes.load(cosines + second + c) + a * lanes.load(sines + second + c));
            });
        }
        forEachVector(block.columns - 2 * pairs, [&](int64_t c, auto lanes) MINNOW_LAMBDA {
            lanes.store(y + 2 * pairs + c, lanes.load(x + 2 * pairs + c));
        });
    }
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
