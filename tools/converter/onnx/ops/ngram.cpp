// Lowers TfIdfVectorizer over integer tokens, by comparing each n-gram of its pool with each position of the input.

#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

/// Counts how often each of the n-grams [count, length] occurs in each row of x, with up to `maxSkips` tokens skipped
/// between its items.
Var occurrences(Var x, Var grams, int64_t length, int64_t maxSkips) {
    Vars hits;
    for (int64_t step = 1; step <= (length == 1 ? 1 : maxSkips + 1); ++step) {
        const Var starts = iota(maximum(x.size(-1) - x.integer((length - 1) * step), 0));
        const Var runs = gather(x, -1, {unsqueeze(starts, {1, 2}) + iota(x.integer(length)) * x.integer(step)});
        hits.push_back(least(equal(runs, grams), {-1}, false));
    }
    return sum(cast(concat(hits, -2), DataType::Float32), {-2}, false);
}

Items tfIdfVectorizer(SourceNode& n) {
    const Var x = toInteger(n[0]);
    const Var pool = x.integers(n.integers("pool_int64s"));
    const Sizes outputIndices = n.integers("ngram_indexes");
    Sizes starts = n.integers("ngram_counts");
    starts.push_back(kEnd);
    Vars parts;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
        const Var grams = splitAxis(slice(pool, 0, starts[length - 1], starts[length]), 0, {-1, length});
        const bool isCounted = length >= n.integer("min_gram_length") && length <= n.integer("max_gram_length");
        parts.push_back(times(occurrences(x, grams, length, n.integer("max_skip_count")), isCounted ? 1 : 0));
    }
    n.ignore("max_gram_length");
    const auto [caps, weighs] = n.choice<std::pair<bool, bool>>(
        "mode", {{"TF", {false, false}}, {"IDF", {true, true}}, {"TFIDF", {false, true}}});
    const Var counts = concat(parts, -1);
    const Var zeros = expand(counts.scalar(0), {x.sizes(0, x.rank() - 1), largest(x.integers(outputIndices), {0}) + 1});
    Var y = scatter(zeros, -1, {x.integers(outputIndices)}, counts, Function::Add);
    if (caps) y = minimum(y, 1);
    n.ignore("weights");
    return weighs && n.has("weights") ? y * n.constant(n.tensor("weights")) : y;
}

}  // namespace

const Lowerings kNgramOps = {
    {"TfIdfVectorizer", tfIdfVectorizer},
};

}  // namespace minnow::impl::onnx
