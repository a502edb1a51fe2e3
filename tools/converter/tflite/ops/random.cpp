// Lowers TFLite's random ops. The unkeyed ones use Minnow's own generator. STABLEHLO_RNG_BIT_GENERATOR reproduces
// Philox or Threefry bit for bit.

#include "converter/lowering/random.hpp"

#include "converter/lowering/bits.hpp"
#include "converter/lowering/indexing.hpp"
#include "converter/tflite/ops/ops.hpp"
#include "core/base/integers.hpp"

namespace minnow::impl::tflite {
namespace {

/// Returns the op's seed. Two seeds of 0 mean that it is unseeded, so each session draws different noise.
std::optional<uint64_t> seedOf(Operator& n) {
    const auto first = static_cast<uint64_t>(n.options<wire::Random>().seed());
    const auto second = static_cast<uint64_t>(n.options<wire::Random>().second_seed());
    return first == 0 && second == 0 ? std::nullopt : std::optional(first * 0x9e3779b97f4a7c15 + second);
}

Results multinomialOp(Operator& n) {
    return multinomial(n[0], toList(toInteger(n[1])), toDataType(n.output().type()), seedOf(n));
}

/// The input is a uint64 key and counter, and for Philox perhaps the counter's upper half. The outputs are that state
/// with the counter advanced, and as many random bits as their tensor holds.
Results randomBits(Operator& n) {
    const wire::Generator generator = n.options<wire::HloRandomBits>().generator();
    if (generator < wire::Generator::MIN || generator > wire::Generator::MAX) unsupported("its algorithm is not known");
    const bool isThreefry = generator == wire::Generator::THREEFRY;
    const Var state = n.stored(0);
    if (state.type() != DataType::UInt64 || (state.shape() != Shape{2} && (isThreefry || state.shape() != Shape{3})))
        invalid("its state cannot be {} {}", nameOf(state.type()), toText(state.shape()));
    const DataType type = toDataType(n.output(1).type());
    if (isFloat(type) || bitsOf(type) < 32) invalid("it gives no {}", nameOf(type));

    const Sizes sizes = sizesOf(n.output(1));
    const int64_t words = countOf(sizes) * (bitsOf(type) / 32);
    const Var blocks = state.integers({divideUp(words, isThreefry ? 2 : 4)});
    const auto halves = [](Var x) { return unstack(bitCast(x, DataType::UInt32), -1, 2); };
    const Vars key = halves(at(state, 0));
    const Vars low = halves(at(state, 1) + cast(iota(blocks), state.type()));
    const Vars high = halves(at(state, state.shape()[0] == 3 ? 2 : 0));
    const Vars noise = isThreefry ? threefry({key[0], key[1]}, {low[0], low[1]})
                                  : philox({key[0], key[1]}, {low[0], low[1], high[0], high[1]});
    Var bits = slice(toList(stack(noise, -1)), 0, 0, words);
    if (bitsOf(type) == 64) bits = splitAxis(bits, 0, {-1, 2});
    return Vars{concat({at(state, 0), at(state, 1) + cast(blocks, state.type()), slice(state, 0, 2, kEnd)}),
                reshape(bitCast(bits, type), {state.integers(sizes)})};
}

}  // namespace

const Lowerings kRandomOps = {
    {"MULTINOMIAL", multinomialOp},
    {"RANDOM_STANDARD_NORMAL", [](Operator& n) -> Results { return randomNormal(toInteger(n[0]), seedOf(n)); }},
    {"RANDOM_UNIFORM", [](Operator& n) -> Results { return randomUniform(toInteger(n[0]), seedOf(n)); }},
    {"STABLEHLO_RNG_BIT_GENERATOR", randomBits},
};

}  // namespace minnow::impl::tflite
