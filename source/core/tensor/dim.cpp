#include "core/tensor/dim.hpp"

#include <algorithm>
#include <iterator>
#include <map>

#include "core/base/error.hpp"

namespace minnow::impl {
namespace {

int64_t add(int64_t a, int64_t b) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a, b, &sum)) invalid("a size overflows 64 bits");
    return sum;
}

int64_t multiply(int64_t a, int64_t b) {
    int64_t result = 0;
    if (__builtin_mul_overflow(a, b, &result)) invalid("a size overflows 64 bits");
    return result;
}

int64_t divideDown(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return multiply(a, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// Returns a symbol's name as it is printed: in quotes if it could be mistaken for an expression.
std::string textFor(const std::string& name) {
    if (name.find_first_of("()+-*,'") == std::string::npos && name.find_first_of("0123456789") != 0) return name;
    std::string text = "'";
    for (const char letter : name) text.append(letter == '\'' ? 2 : 1, letter);
    return text + "'";
}

}  // namespace

/// A variable of the polynomial. Two atoms with the same text are equal.
struct Dim::Atom {
    enum class Kind : uint8_t { Size, Element, Quotient, Min, Max, Broadcast };

    Kind kind;
    std::string text;
    Dim a{};
    Dim b{};
    std::string name{};  ///< Only a symbol has a name.

    static bool before(const std::shared_ptr<const Atom>& x, const std::shared_ptr<const Atom>& y) {
        return x->text < y->text;
    }

    bool isSymbol() const { return kind == Kind::Size || kind == Kind::Element; }

    bool isNonNegative() const {
        if (isSymbol() || kind == Kind::Broadcast) return kind != Kind::Element;
        return kind == Kind::Max ? a.isNonNegative() || b.isNonNegative() : a.isNonNegative() && b.isNonNegative();
    }

    int64_t evaluate(const Bindings& bindings) const {
        if (isSymbol()) {
            auto found = bindings.find(name);
            if (found == bindings.end()) found = bindings.find(kUnbound);
            return found == bindings.end() ? kHint : found->second;
        }
        const int64_t x = a.evaluate(bindings);
        const int64_t y = b.evaluate(bindings);
        if (kind == Kind::Quotient) return divideDown(x, y);
        if (kind == Kind::Broadcast) return x == 1 ? y : x;
        return kind == Kind::Min ? std::min(x, y) : std::max(x, y);
    }
};

struct Dim::Term {
    int64_t coefficient;
    /// The factors are sorted, and never empty in a finished Dim.
    std::vector<std::shared_ptr<const Atom>> factors;

    static bool before(const Term& x, const Term& y) {
        return std::ranges::lexicographical_compare(x.factors, y.factors, Atom::before);
    }
    bool isLike(const Term& other) const { return !before(*this, other) && !before(other, *this); }
};

Dim::Dim(int64_t constant, Terms terms) : constant_(constant) {
    std::ranges::sort(terms, Term::before);
    Terms collected;
    for (Term& term : terms) {
        if (term.factors.empty()) {
            constant_ = add(constant_, term.coefficient);
        } else if (!collected.empty() && collected.back().isLike(term)) {
            collected.back().coefficient = add(collected.back().coefficient, term.coefficient);
        } else {
            collected.push_back(std::move(term));
        }
    }
    std::erase_if(collected, [](const Term& term) { return term.coefficient == 0; });
    if (!collected.empty()) terms_ = std::make_shared<const Terms>(std::move(collected));
}

Dim::Dim(Atom atom) : Dim(0, {{1, {std::make_shared<const Atom>(std::move(atom))}}}) {}

Dim Dim::symbol(std::string name) { return Dim(Atom{Atom::Kind::Size, textFor(name), {}, {}, std::move(name)}); }
Dim Dim::element(std::string name) { return Dim(Atom{Atom::Kind::Element, textFor(name), {}, {}, std::move(name)}); }

std::span<const Dim::Term> Dim::terms() const { return terms_ ? *terms_ : std::span<const Term>(); }

int64_t Dim::number() const {
    if (!isNumber()) unsupported("the size {} must be fixed", text());
    return constant_;
}

const Dim::Atom* Dim::asAtom() const {
    if (constant_ != 0 || terms().size() != 1) return nullptr;
    const auto& [coefficient, factors] = terms()[0];
    return coefficient == 1 && factors.size() == 1 ? factors[0].get() : nullptr;
}

const std::string* Dim::symbolName() const {
    const Atom* atom = asAtom();
    return atom && atom->isSymbol() ? &atom->name : nullptr;
}

bool Dim::isNonNegative() const {
    return constant_ >= 0 && std::ranges::all_of(terms(), [](const Term& term) {
               return term.coefficient > 0 && std::ranges::all_of(term.factors, &Atom::isNonNegative);
           });
}

bool Dim::isMultipleOf(int64_t factor) const {
    return constant_ % factor == 0 &&
           std::ranges::all_of(terms(), [&](const Term& term) { return term.coefficient % factor == 0; });
}

bool Dim::dependsOnElements() const {
    for (const Term& term : terms()) {
        for (const auto& atom : term.factors) {
            if (atom->kind == Atom::Kind::Element || atom->a.dependsOnElements() || atom->b.dependsOnElements())
                return true;
        }
    }
    return false;
}

int64_t Dim::evaluate(const Bindings& bindings) const {
    int64_t sum = constant_;
    for (const Term& term : terms()) {
        int64_t value = term.coefficient;
        for (const auto& atom : term.factors) value = multiply(value, atom->evaluate(bindings));
        sum = add(sum, value);
    }
    return sum;
}

std::string Dim::text() const {
    std::string text;
    for (const Term& term : terms()) {
        if (!text.empty() && term.coefficient > 0) text += '+';
        if (term.coefficient != 1) text += formatted("{}*", term.coefficient);
        text += joined(term.factors, "*", [](const auto& atom) { return atom->text; });
    }
    if (text.empty()) return std::to_string(constant_);
    return constant_ == 0 ? text : formatted("{}{:+}", text, constant_);
}

bool operator==(const Dim& a, const Dim& b) {
    return a.constant_ == b.constant_ && std::ranges::equal(a.terms(), b.terms(), [](const auto& x, const auto& y) {
               return x.coefficient == y.coefficient && x.isLike(y);
           });
}

Dim operator+(const Dim& a, const Dim& b) {
    if (a.isNumber() && b.isNumber()) return add(a.constant_, b.constant_);
    Dim::Terms terms(a.terms().begin(), a.terms().end());
    terms.insert(terms.end(), b.terms().begin(), b.terms().end());
    return {add(a.constant_, b.constant_), std::move(terms)};
}

Dim operator*(const Dim& a, const Dim& b) {
    if (a.isNumber() && b.isNumber()) return multiply(a.constant_, b.constant_);
    constexpr size_t kMaxTerms = 4096;
    if (a.terms().size() * b.terms().size() > kMaxTerms) unsupported("a size is too long an expression");
    Dim::Terms terms;
    for (const auto& y : b.terms()) terms.push_back({multiply(a.constant_, y.coefficient), y.factors});
    for (const auto& x : a.terms()) {
        terms.push_back({multiply(x.coefficient, b.constant_), x.factors});
        for (const auto& y : b.terms()) {
            terms.push_back({multiply(x.coefficient, y.coefficient), {}});
            std::ranges::merge(x.factors, y.factors, std::back_inserter(terms.back().factors), Dim::Atom::before);
        }
    }
    return {multiply(a.constant_, b.constant_), std::move(terms)};
}

/// Returns the quotient if `divisor` is a single term that divides each term of this Dim.
std::optional<Dim> Dim::exactQuotient(const Dim& divisor) const {
    if (constant_ != 0 || divisor.constant_ != 0 || divisor.terms().size() != 1) return std::nullopt;
    const Term& by = divisor.terms()[0];
    Terms quotient;
    for (const Term& term : terms()) {
        if (by.coefficient < 0 || term.coefficient % by.coefficient != 0) return std::nullopt;
        if (!std::ranges::includes(term.factors, by.factors, Atom::before)) return std::nullopt;
        quotient.push_back({term.coefficient / by.coefficient, {}});
        std::ranges::set_difference(term.factors, by.factors, std::back_inserter(quotient.back().factors),
                                    Atom::before);
    }
    return Dim(0, std::move(quotient));
}

Dim operator/(const Dim& a, const Dim& b) {
    const auto atom = [&](const Dim& top) {
        return Dim(Dim::Atom{Dim::Atom::Kind::Quotient, formatted("div({}, {})", top.text(), b.text()), top, b});
    };
    if (!b.isNumber()) return a.exactQuotient(b).value_or(atom(a));
    const int64_t divisor = b.constant_;
    if (a.isNumber()) return divideDown(a.constant_, divisor);
    if (divisor <= 0) return divisor == 0 ? 0 : (a * -1) / (b * -1);

    // Terms that the divisor divides exactly move out of the quotient, so that equal quotients have one normal form.
    Dim::Terms whole;
    for (const auto& term : a.terms()) {
        if (term.coefficient % divisor == 0) whole.push_back({term.coefficient / divisor, term.factors});
    }
    const Dim outside(divideDown(a.constant_, divisor), std::move(whole));
    const Dim rest = a - outside * b;
    return rest.isNumber() ? outside : outside + atom(rest);
}

Dim min(const Dim& a, const Dim& b) {
    if (a.isNumber() && b.isNumber()) return std::min(a.constant_, b.constant_);
    if ((a - b).isNonNegative()) return b;
    if ((b - a).isNonNegative()) return a;
    return Dim(Dim::Atom{Dim::Atom::Kind::Min, formatted("min({}, {})", a.text(), b.text()), a, b});
}

Dim max(const Dim& a, const Dim& b) {
    const Dim smaller = min(a, b);
    if (smaller == a) return b;
    if (smaller == b) return a;
    return Dim(Dim::Atom{Dim::Atom::Kind::Max, formatted("max({}, {})", a.text(), b.text()), a, b});
}

// The sizes are kept as a sorted set, so that broadcasting against one of them again changes nothing. Otherwise each
// layer of a transformer would give its residual a new size, and fuse with nothing.
Dim broadcast(const Dim& a, const Dim& b) {
    using Kind = Dim::Atom::Kind;
    std::map<std::string, Dim> sizes;
    for (const Dim* rest : {&a, &b}) {
        for (; rest->asAtom() && rest->asAtom()->kind == Kind::Broadcast; rest = &rest->asAtom()->a)
            sizes.emplace(rest->asAtom()->b.text(), rest->asAtom()->b);
        sizes.emplace(rest->text(), *rest);
    }
    std::optional<Dim> result;
    for (const auto& [text, size] : sizes) {
        // A size such as min(length, 512), from a table of positions, is 1 only where the length is, so it adds
        // nothing.
        const Dim::Atom* atom = size.asAtom();
        if (atom && atom->kind == Kind::Min && (atom->b - 2).isNonNegative() && sizes.contains(atom->a.text()))
            continue;
        result =
            result
                ? Dim(Dim::Atom{Kind::Broadcast, formatted("broadcast({}, {})", result->text(), text), *result, size})
                : size;
    }
    return *result;
}

Dim divideUp(const Dim& a, const Dim& b) { return (a + b - 1) / b; }

Dim product(std::span<const Dim> shape) {
    Dim result = 1;
    for (const Dim& size : shape) result = result * size;
    return result;
}

Shape toShape(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

bool isStatic(const Shape& shape) { return std::ranges::all_of(shape, &Dim::isNumber); }

Sizes minSizes(const Shape& shape) {
    Sizes sizes(shape.size());
    std::ranges::transform(shape, sizes.begin(), [](const Dim& size) { return size.isNumber() ? size.number() : 1; });
    return sizes;
}

Sizes evaluate(const Shape& shape, const Bindings& bindings) {
    Sizes sizes;
    sizes.reserve(shape.size());
    for (const Dim& size : shape) sizes.push_back(size.evaluate(bindings));
    return sizes;
}

std::string toText(const Shape& shape) {
    return formatted("[{}]", joined(shape, ", ", [](const Dim& size) { return size.text(); }));
}

std::string toText(const Sizes& sizes) { return formatted("[{}]", joined(sizes)); }

}  // namespace minnow::impl
