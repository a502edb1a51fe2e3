// Lowers TFLite's table lookups: dense and sparse embeddings, HASHTABLE_LOOKUP, and locality-sensitive hashing
// (LSH_PROJECTION).

#include "converter/lowering/bits.hpp"
#include "converter/lowering/indexing.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

/// The inputs are a sparse tensor of ids (its values, their coordinates, and its shape), a weight for each id, and the
/// table. The rows that the ids name are combined along the sparse tensor's last axis.
Results sparseLookup(Operator& n) {
    const wire::Combiner combiner = n.options<wire::SparseLookup>().combiner();
    if (combiner < wire::Combiner::MIN || combiner > wire::Combiner::MAX) unsupported("its combiner is not known");
    const Var rows = gather(n[4], 0, {n[0]});
    const Var weights = alongAxis(n[3], 0, rows.rank());
    Vars coordinates = tupleIndices(n[1]);
    coordinates.pop_back();
    const auto total = [&](Var values) {
        if (coordinates.empty()) return sum(values, {0}, false);
        const Vars shape{slice(toInteger(n[2]), 0, 0, std::ssize(coordinates)), values.sizes(1, values.rank())};
        return scatter(expand(values.scalar(0), shape), 0, coordinates, values, Function::Add);
    };
    const Var y = total(rows * weights);
    if (combiner == wire::Combiner::SUM) return y;
    const Var divisor = combiner == wire::Combiner::MEAN ? total(weights) : sqrt(total(square(weights)));
    return select(0 < total(expand(weights.scalar(1), {weights.sizes()})), y / divisor, 0);
}

/// The inputs are the keys to look up, the table's keys in ascending order, and its rows. The outputs are the rows that
/// were found, with zeros for the others, and whether each key was found.
Results hashtableLookup(Operator& n) {
    const Var keys = n.stored(1);
    const Var places = minimum(toInteger(add(Bucketize{}, {n.stored(0), keys})), keys.size(0) - 1);
    const Var isFound = equal(gather(keys, 0, {places}), n.stored(0));
    const Var rows = gather(n.stored(2), 0, {places});
    return Vars{select(alongAxis(isFound, 0, rows.rank()), rows, 0), isFound};
}

/// Each of the seeds [functions, bits] gives one bit. That is the sign of a weighted sum, over the input's rows, of a
/// hash of the seed and the row.
Results lshProjection(Operator& n) {
    const wire::Projection projection = n.options<wire::LshProjection>().projection();
    if (projection != wire::Projection::SPARSE && projection != wire::Projection::DENSE)
        invalid("it must be sparse or dense");
    const Var seeds = n[0];
    if (seeds.rank() != 2) invalid("its seeds must be a matrix");
    const Var input = cast(n.stored(1), toDataType(n.input(1).type()));
    const Var rows = flatten(bitCast(input, DataType::UInt8), 1);
    const Vars pairs{seeds.sizes(), rows.size(0), rows.integers({1})};
    const Var keys = concat({expand(unsqueeze(bitCast(seeds, DataType::UInt8), {2}), pairs), expand(rows, pairs)}, -1);
    Var hashes = cast(bitCast(farmFingerprint(keys), DataType::Int64), DataType::Float64);
    if (n.has(2)) hashes = hashes * cast(n[2], DataType::Float64);
    const Var bits = toInteger(0 < sum(hashes, {2}, false));
    if (projection == wire::Projection::DENSE) return toList(bits);
    const auto shifted = [](Var x, Var count) { return call(Function::ShiftLeft, {x, count}); };
    return sum(shifted(bits, flip(iota(bits.size(1)), 0)), {1}, false) + shifted(iota(bits.size(0)), bits.size(1));
}

}  // namespace

const Lowerings kLookupOps = {
    {"EMBEDDING_LOOKUP", [](Operator& n) -> Results { return gather(n[1], 0, {n.stored(0)}); }, kCopies},
    {"EMBEDDING_LOOKUP_SPARSE", sparseLookup},
    {"HASHTABLE_LOOKUP", hashtableLookup},
    {"LSH_PROJECTION", lshProjection},
};

}  // namespace minnow::impl::tflite
