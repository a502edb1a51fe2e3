#include "converter/mnn/weights.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "converter/lowering/quantization.hpp"
#include "converter/raw_data.hpp"
#include "core/graph/tolerance.hpp"

namespace minnow::impl::mnn {
namespace {

enum Form : uint8_t { Dense = 1, Sparse, Fp16, Plain };

/// This class reads the fields of MNN's stream of quantized weights, one after another.
class WeightStreamReader {
public:
    explicit WeightStreamReader(std::string_view bytes) : bytes_(bytes) {}

    /// Reads an unsigned little-endian integer.
    int64_t number(size_t bytes) {
        uint32_t value = 0;
        take(bytes).copy(reinterpret_cast<char*>(&value), bytes);
        return value;
    }

    /// Reads `count` fields of `bits` bits each, most significant bit first, and skips the rest of the last byte.
    std::vector<uint8_t> fields(int64_t count, int64_t bits) {
        if (bits < 1 || bits > 8) invalid("its weights have fields of {} bits", bits);
        const std::string bytes = std::string(take((count * bits + 7) / 8)) + '\0';
        std::vector<uint8_t> values(count);
        for (int64_t i = 0, bit = 0; i < count; ++i, bit += bits) {
            const int pair = static_cast<uint8_t>(bytes[bit / 8]) << 8 | static_cast<uint8_t>(bytes[bit / 8 + 1]);
            values[i] = pair >> (16 - bits - bit % 8) & ((1 << bits) - 1);
        }
        return values;
    }

    /// Reads a palette of up to 256 values, then `count` indices into the sorted palette. Returns the indexed values.
    std::vector<int8_t> quants(int64_t count) {
        const std::string_view given = take((number(1) + 255) % 256 + 1);
        std::vector<int8_t> palette(given.begin(), given.end());
        std::ranges::sort(palette);
        bits_ = std::max<int>(std::bit_width(palette.size() - 1), 1);
        std::vector<int8_t> values;
        for (const uint8_t index : fields(count, bits_)) {
            if (index >= palette.size()) invalid("a weight is not in its palette");
            values.push_back(palette[index]);
        }
        return values;
    }

    /// Returns the width of the indices that quants() read last.
    int bits() const { return bits_; }

private:
    std::string_view take(size_t count) {
        return partOf(bytes_, "its stream of weights", std::exchange(read_, read_ + count), count);
    }

    std::string_view bytes_;
    size_t read_ = 0;
    int bits_ = 8;
};

/// The weights are cut into runs of equal length, each with its own entry here. With minima, a weight is (q - lowest) *
/// scale + minimum, and without them it is q * scale.
struct RunScales {
    std::vector<double> scales;
    std::vector<double> minima;
};

RunScales runScalesOf(const wire::EncodedWeights& encoded, const std::vector<double>& stored) {
    const bool isOldPlain = encoded.form() == Plain && encoded.lowest() == 0 && std::abs(encoded.factor()) < 1e-6;
    const double factor = encoded.omits_factor() || isOldPlain ? 1 : encoded.factor();
    const bool hasMinima = encoded.has_minima() != 0 || isOldPlain;
    RunScales runScales;
    for (size_t i = 0; i < stored.size(); ++i)
        (hasMinima && i % 2 == 0 ? runScales.minima : runScales.scales).push_back(stored[i] * factor);
    if (runScales.scales.empty() || (hasMinima && stored.size() % 2 != 0))
        invalid("its weights have {} scales", stored.size());
    return runScales;
}

/// Returns the quantized values in a stream. A dense stream holds a shape and the values. A sparse one holds a shape, a
/// count, the distance of each stored value from the one before, and those values. Each omitted value is the one that
/// stands for the weight nearest to 0.
std::vector<int8_t> decode(const wire::EncodedWeights& encoded, std::string_view bytes, int64_t count,
                           const RunScales& runScales) {
    if (encoded.form() == Plain) return {bytes.begin(), bytes.end()};
    if (encoded.form() != Dense && encoded.form() != Sparse)
        unsupported("weights of form {} are not supported", encoded.form());
    WeightStreamReader reader(bytes);
    Sizes sizes(reader.number(1));
    for (int64_t& size : sizes) size = reader.number(encoded.has_wide_sizes() ? 4 : 2);
    if (countOf(sizes) != count) invalid("it needs {} weights, not {}", count, toText(sizes));
    if (encoded.form() == Dense) return reader.quants(count);

    const int64_t stored = reader.number(4);
    const std::vector<uint8_t> distances = reader.fields(stored, reader.number(1));
    const std::vector<int8_t> given = reader.quants(stored);
    std::vector<int8_t> quants(count);
    for (int64_t i = 0; i < count && !runScales.minima.empty(); ++i) {
        const size_t run = i / (count / std::ssize(runScales.scales));
        const double zero =
            runScales.scales[run] > 1e-6 ? std::round(-runScales.minima[run] / runScales.scales[run]) : 0;
        quants[i] = static_cast<int8_t>(std::clamp(zero - (1 << (reader.bits() - 1)), -128.0, 127.0));
    }
    for (int64_t i = 0, place = 0; i < stored; ++i) {
        place += distances[i];
        if (place >= count) invalid("a weight lies outside its tensor");
        quants[place] = given[i];
    }
    return quants;
}

/// Builds the weights. Symmetric ones with a scale for each output or block stay quantized in memory. The others stay
/// integers in the file, and loading expands them.
Var fromQuants(GraphBuilder& builder, const std::vector<int8_t>& values, const RunScales& runScales, int lowest,
               const Sizes& sizes) {
    const auto constant = [&](Tensor tensor) { return Var(builder, builder.constant(std::move(tensor))); };
    const int64_t runs = std::ssize(runScales.scales);
    const bool areNibbles = std::ranges::all_of(values, [](int8_t quant) { return quant >= -8 && quant < 8; });
    const auto quants = [&](const Sizes& shape) {
        return constant(
            Tensor::ofIntegers(areNibbles ? DataType::Int4 : DataType::Int8, shape, {values.begin(), values.end()}));
    };
    const auto perRun = [&](const std::vector<double>& list, const Sizes& shape) {
        return constant(Tensor::ofReals(DataType::Float32, shape, list));
    };
    if (runScales.minima.empty() && runs == sizes[0])
        return dequantize(quants(sizes), {perRun(runScales.scales, {runs}), std::nullopt, 0});
    if (runScales.minima.empty() && runs % sizes[0] == 0 && sizes[0] * sizes[1] == countOf(sizes)) {
        Sizes blocks = sizes;
        blocks[1] = runs / sizes[0];
        return dequantize(quants(sizes), {perRun(runScales.scales, blocks), std::nullopt, 1, sizes[1] / blocks[1]});
    }
    Var weights = cast(quants({runs, countOf(sizes) / runs}), DataType::Float32);
    if (!runScales.minima.empty()) weights = weights - lowest;
    weights = weights * perRun(runScales.scales, {runs, 1});
    return reshape(runScales.minima.empty() ? weights : weights + perRun(runScales.minima, {runs, 1}),
                   {weights.integers(sizes)});
}

Tensor listOf(DataType type, std::string_view bytes) {
    return fromBytes(type, {std::ssize(bytes) / bytesFor(type, 1)}, bytes);
}

}  // namespace

DataType toDataType(wire::Type type) {
    switch (type) {
        case wire::Type::Float:
        case wire::Type::Double:
        case wire::Type::BFloat16:
        case wire::Type::Half: return DataType::Float32;
        case wire::Type::Int32:
        case wire::Type::Int64:
        case wire::Type::Bool: return DataType::Int32;
        case wire::Type::UInt8: return DataType::UInt8;
        case wire::Type::Int8: return DataType::Int8;
        default: unsupported("MNN's data type {} is not supported", static_cast<int>(type));
    }
}

std::string_view Weights::bytes(std::string_view own, const External* external, int index) {
    const Sizes places = numbersOf(external);
    if (!own.empty() || index + 1 >= std::ssize(places)) return own;

    uint64_t offset = 0;
    for (int i = 0; i <= index; ++i) offset += places[i];
    return partOf(store_.files.open(store_.externalName).text(), formatted("\"{}\"", store_.externalName), offset,
                  places[index + 1]);
}

Var Weights::seeded(DataType type, const Sizes& sizes) {
    builder_.expectRoom(type, sizes);
    Tensor tensor(type, sizes);
    fillSeeded(tensor, store_.seed++);
    return constant(std::move(tensor));
}

Var Weights::ofBlob(const wire::Blob& blob) {
    const DataType type = toDataType(blob.type());
    const DataType stored = blob.type() == wire::Type::Half       ? DataType::Float16
                            : blob.type() == wire::Type::BFloat16 ? DataType::BFloat16
                                                                  : type;
    const std::string_view own = stored == DataType::Float32 ? bytesOf(blob.floats())
                                 : stored == DataType::Int32 ? bytesOf(blob.int32s())
                                 : stored == DataType::Int8  ? bytesOf(blob.int8s())
                                                             : bytesOf(blob.uint8s());
    const Sizes sizes = numbersOf(blob.dims());
    const std::string_view data = bytes(own, blob.external(), 0);
    if (areStripped() && data.empty()) return cast(seeded(stored, sizes), type);
    if (blob.order() != wire::Order::NC4HW4 || sizes.size() < 2)
        return cast(constant(fromBytes(stored, sizes, data)), type);

    // The elements are stored as [blocks of channels, batch, the other axes, 4], with the last block padded.
    const Sizes blocked{(sizes[1] + 3) / 4, sizes[0], countOf(Sizes(sizes.begin() + 2, sizes.end())), 4};
    const Var padded = mergeAxes(transpose(constant(fromBytes(stored, blocked, data)), {1, 0, 3, 2}), 1, 3);
    return cast(reshape(slice(padded, 1, 0, sizes[1]), {padded.integers(sizes)}), type);
}

std::optional<Var> Weights::list(const flatbuffers::Vector<float>* own, const External* external, int index) {
    const std::string_view data = bytes(bytesOf(own), external, index);
    return data.empty() ? std::nullopt : std::optional(constant(listOf(DataType::Float32, data)));
}

Var Weights::ofConvolution(const wire::Convolution& conv, const Sizes& sizes) {
    const int64_t count = countOf(sizes);
    if (count == 0) invalid("its weights have the shape {}", toText(sizes));
    if (!conv.encoded()) {
        const std::string_view data = bytes(bytesOf(conv.weights()), conv.external(), 0);
        if (!data.empty() || !areStripped()) return constant(fromBytes(DataType::Float32, sizes, data));
        // The weights are scaled to keep the activations near 1, since subnormal numbers are slow.
        return seeded(DataType::Float32, sizes) *
               std::sqrt(4.0 * static_cast<double>(sizes[0]) / static_cast<double>(count));
    }
    const wire::EncodedWeights& encoded = *conv.encoded();
    const std::string_view data = bytes(bytesOf(encoded.quants()), conv.external(), 0);
    if (encoded.form() == Fp16) return cast(constant(fromBytes(DataType::Float16, sizes, data)), DataType::Float32);
    const std::vector<double> stored =
        encoded.has_half_scales()
            ? listOf(DataType::Float16, bytes(bytesOf(encoded.half_scales()), conv.external(), 1)).reals()
            : listOf(DataType::Float32, bytes(bytesOf(encoded.scales()), conv.external(), 1)).reals();
    if (encoded.places() || encoded.form() == Sparse) builder_.expectRoom(DataType::Float32, sizes);
    if (encoded.places()) {  // These are sparse floats, of which only the nonzero ones are stored.
        const Var values = constant(Tensor::ofReals(DataType::Float32, {std::ssize(stored)}, stored));
        const Var all = scatter(constant(Tensor(DataType::Float32, {count})), 0,
                                {values.integers(numbersOf(encoded.places()))}, values);
        return reshape(all, {all.integers(sizes)});
    }
    const RunScales runScales = runScalesOf(encoded, stored);
    if (count % std::ssize(runScales.scales) != 0)
        invalid("{} scales do not fit {} weights", runScales.scales.size(), count);
    const std::vector<int8_t> quants = decode(encoded, data, count, runScales);
    if (std::ssize(quants) != count) invalid("it needs {} weights, not {}", count, quants.size());
    return fromQuants(builder_, quants, runScales, encoded.lowest() == 0 ? -128 : std::min(encoded.lowest(), 0), sizes);
}

Var Weights::ofIntegerConvolution(const wire::Convolution& conv, const Sizes& sizes) {
    const wire::Int8Params& integers = orEmpty(conv.integers());
    if (lengthOf(integers.weights()) == 0) return ofConvolution(conv, sizes);
    const std::optional<Var> scales = list(integers.scales() ? integers.scales() : orEmpty(conv.encoded()).scales());
    if (!scales) invalid("its weights have no scales");
    return dequantize(constant(fromBytes(DataType::Int8, sizes, bytesOf(integers.weights()))),
                      {*scales, std::nullopt, 0});
}

}  // namespace minnow::impl::mnn
