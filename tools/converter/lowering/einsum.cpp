// Lowers Einsum, which algebra.hpp declares. It takes diagonals and sums out unneeded labels, then contracts the
// operands from left to right, with one batched MatMul for each pair.

#include <algorithm>
#include <cctype>

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::converter {
namespace {

/// A Term is a tensor with a label for each axis. The axes that "..." stands for are labelled with digits, counted from
/// its end.
struct Term {
    Var value;
    std::string labels;

    int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }

    Var arranged(const std::string& order) const {
        Axes permutation;
        for (const char label : order) permutation.push_back(axis(label));
        return transpose(value, permutation);
    }
};

/// Returns the labels that occur in `others` if `among`, else the labels that do not.
std::string filtered(std::string labels, const std::string& others, bool among) {
    std::erase_if(labels, [&](char label) { return (others.find(label) != std::string::npos) != among; });
    return labels;
}

std::string withoutEllipsis(std::string labels, int64_t dots) {
    const size_t start = labels.find("...");
    if (start != std::string::npos) labels.erase(start, 3);
    if (!std::ranges::all_of(labels, [](unsigned char c) { return std::isalpha(c) != 0; }))
        invalid("\"{}\" are not labels", labels);
    for (int64_t i = 0; start != std::string::npos && i < dots; ++i)
        labels.insert(start, 1, static_cast<char>('0' + i));
    return labels;
}

Term withDiagonalsTaken(Term term) {
    for (size_t i = 0; i < term.labels.size(); ++i) {
        const size_t twin = term.labels.find(term.labels[i], i + 1);
        if (twin == std::string::npos) continue;
        const auto axis = static_cast<int64_t>(i);
        const Var diagonal = iota(term.value.size(axis));
        term.value = gather(moveAxis(term.value, static_cast<int64_t>(twin), axis + 1), axis, {diagonal, diagonal});
        return withDiagonalsTaken({term.value, term.labels.erase(twin, 1)});
    }
    return term;
}

Term summedTo(const Term& term, const std::string& needed) {
    Axes axes;
    for (const char label : filtered(term.labels, needed, false)) axes.push_back(term.axis(label));
    return {sum(term.value, axes, false), filtered(term.labels, needed, true)};
}

/// Returns the labels that both terms have, and along which neither is broadcast.
std::string paired(const Term& a, const Term& b) {
    std::string labels = filtered(a.labels, b.labels, true);
    std::erase_if(labels, [&](char label) {
        return (a.value.shape()[a.axis(label)] == 1) != (b.value.shape()[b.axis(label)] == 1);
    });
    return labels;
}

/// Contracts two terms with one MatMul of [batch..., rows, inner] and [batch..., inner, columns].
Term contract(const Term& a, const Term& b, const std::string& needed) {
    const std::string shared = filtered(a.labels, b.labels, true);
    const std::string batch = filtered(shared, needed, true);
    const std::string inner = filtered(shared, needed, false);
    const std::string rows = filtered(a.labels, shared, false);
    const std::string columns = filtered(b.labels, shared, false);
    const Var left = a.arranged(batch + rows + inner);
    const Var right = b.arranged(batch + inner + columns);
    const int64_t lead = std::ssize(batch);
    const auto matrices = [&](Var x, const std::string& first) {
        return mergeAxes(mergeAxes(x, lead + std::ssize(first), x.rank()), lead, lead + std::ssize(first));
    };
    const Var y = matmul(matrices(left, rows), matrices(right, inner));
    return {reshape(y, {y.sizes(0, lead), left.sizes(lead, lead + std::ssize(rows)),
                        right.sizes(lead + std::ssize(inner), right.rank())}),
            batch + rows + columns};
}

}  // namespace

Var einsum(std::string equation, const Vars& inputs) {
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    std::string left = equation.substr(0, arrow) + ",";
    if (std::ranges::count(left, ',') != std::ssize(inputs))
        invalid("\"{}\" is not for {} inputs", equation, inputs.size());

    std::vector<Term> terms;
    std::string all;
    int64_t maxDots = 0;
    for (const Var& input : inputs) {
        const std::string text = left.substr(0, left.find(','));
        left.erase(0, text.size() + 1);
        const int64_t dots = text.find('.') == std::string::npos ? 0 : input.rank() + 3 - std::ssize(text);
        const std::string labels = withoutEllipsis(text, dots);
        if (std::ssize(labels) != input.rank())
            invalid("\"{}\" does not fit the shape {}", text, toText(input.shape()));
        terms.push_back(withDiagonalsTaken({input, labels}));
        all += labels;
        maxDots = std::max(maxDots, dots);
    }

    std::string single = all;
    std::erase_if(single, [&](char label) { return label <= '9' || std::ranges::count(all, label) > 1; });
    std::ranges::sort(single);
    const std::string output =
        withoutEllipsis(arrow == std::string::npos ? "..." + single : equation.substr(arrow + 2), maxDots);
    if (!filtered(output, all, false).empty()) invalid("the output of \"{}\" has a label that no input has", equation);

    Term result = terms[0];
    for (size_t i = 1; i < terms.size(); ++i) {
        std::string needed = output;
        for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
        const std::string kept = needed + paired(result, terms[i]);
        result = contract(summedTo(result, kept), summedTo(terms[i], kept), needed);
    }
    return summedTo(result, output).arranged(output);
}

}  // namespace minnow::impl::converter
