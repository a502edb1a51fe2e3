#include "core/session/noise.hpp"

#include <random>

namespace minnow::impl {
namespace {

/// Hashes `value` into `state`, with the finalizer of SplitMix64.
uint64_t combined(uint64_t state, uint64_t value) {
    uint64_t z = state * 0xd1342543de82ef95 + (value + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

}  // namespace

void Noise::beginIteration(uint64_t outer, int64_t iteration) { counter_ = combined(outer, iteration); }

uint64_t Noise::key(uint64_t node, bool isSeeded) {
    if (!seed_ && !isSeeded && !entropy_) {
        std::random_device device;
        entropy_ = std::uniform_int_distribution<uint64_t>()(device);
    }
    return combined(combined(combined(0, seed_ ? *seed_ : isSeeded ? 0 : *entropy_), node), counter_);
}

}  // namespace minnow::impl
