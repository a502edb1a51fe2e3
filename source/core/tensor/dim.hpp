#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace minnow::impl {

/// The value of each symbol.
using Bindings = std::unordered_map<std::string, int64_t>;

/// A number, or an expression of symbols: a polynomial whose variables are symbols, quotients, extremes and broadcasts.
/// It is kept in a normal form, so `==` means "equal whatever the symbols are", and `!=` means "not known to be".
/// Overflow is an error.
class Dim {
public:
    /// What a symbol counts as until it is bound: kernels are chosen and tuned at this size.
    static constexpr int64_t kHint = 64;
    /// A binding of this name replaces kHint.
    static constexpr const char* kUnbound = "?";

    Dim(int64_t number = 0) : constant_(number) {}  // NOLINT(google-explicit-constructor): a number is a Dim

    /// A symbol for a size, which is never negative.
    static Dim symbol(std::string name);
    /// A symbol for an element of a computed tensor, which may be anything.
    static Dim element(std::string name);

    bool isNumber() const { return !terms_; }
    /// Requires isNumber().
    int64_t number() const;
    /// The name, if this is one symbol and nothing else.
    const std::string* symbolName() const;
    bool isNonNegative() const;
    bool isMultipleOf(int64_t factor) const;
    bool dependsOnElements() const;

    int64_t evaluate(const Bindings& bindings) const;
    std::string text() const;

    friend bool operator==(const Dim& a, const Dim& b);
    friend Dim operator+(const Dim& a, const Dim& b);
    friend Dim operator*(const Dim& a, const Dim& b);
    /// Rounds down. Anything divided by 0 is 0.
    friend Dim operator/(const Dim& a, const Dim& b);
    friend Dim min(const Dim& a, const Dim& b);
    friend Dim max(const Dim& a, const Dim& b);
    /// The size that two sizes broadcast to, given that they do.
    friend Dim broadcast(const Dim& a, const Dim& b);
    friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

private:
    struct Atom;
    struct Term;
    using Terms = std::vector<Term>;

    Dim(int64_t constant, Terms terms);
    explicit Dim(Atom atom);
    std::span<const Term> terms() const;
    const Atom* asAtom() const;
    std::optional<Dim> exactQuotient(const Dim& divisor) const;

    int64_t constant_;
    std::shared_ptr<const Terms> terms_;
};

Dim divideUp(const Dim& a, const Dim& b);

using Shape = std::vector<Dim>;
using Sizes = std::vector<int64_t>;

constexpr int kMaxRank = 8;

Dim product(std::span<const Dim> shape);
Shape toShape(std::span<const int64_t> sizes);
bool isStatic(const Shape& shape);
/// With 1 for each that is not fixed.
Sizes leastSizes(const Shape& shape);
Sizes evaluate(const Shape& shape, const Bindings& bindings = {});
/// Such as "[batch, 3, 224, 224]".
std::string toText(const Shape& shape);
std::string toText(const Sizes& sizes);

}  // namespace minnow::impl
