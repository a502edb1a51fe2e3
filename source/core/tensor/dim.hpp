// Symbolic sizes, for dynamic shapes. A Dim is a number or an expression such as 2*batch, so one shape rule can type
// the graph at load and check the actual sizes at each resize.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace minnow::impl {

/// Maps the name of each symbol to its value.
using Bindings = std::unordered_map<std::string, int64_t>;

/// A number, or an expression of symbols: a polynomial whose variables are symbols, quotients, minima, maxima and
/// broadcasts. It is kept in a normal form, so `==` means "equal whatever the symbols are", and `!=` means "not known
/// to be equal". Overflow is an error.
class Dim {
public:
    /// An unbound symbol evaluates to this value, so kernels are chosen and tuned at this size.
    static constexpr int64_t kHint = 64;
    /// If the bindings have an entry of this name, unbound symbols take its value in place of kHint.
    static constexpr const char* kUnbound = "?";

    Dim(int64_t number = 0) : constant_(number) {}  // NOLINT(google-explicit-constructor): a number is a Dim

    /// Returns a symbol for a size, which is never negative.
    static Dim symbol(std::string name);
    /// Returns a symbol for an element of a computed tensor, which may be any integer.
    static Dim element(std::string name);

    bool isNumber() const { return !terms_; }
    /// Returns the value, and throws unless isNumber().
    int64_t number() const;
    /// Returns the symbol's name if this Dim is one symbol and nothing else, and null otherwise.
    const std::string* symbolName() const;
    bool isNonNegative() const;
    bool isMultipleOf(int64_t factor) const;
    bool dependsOnElements() const;

    int64_t evaluate(const Bindings& bindings) const;
    std::string text() const;

    friend bool operator==(const Dim& a, const Dim& b);
    friend Dim operator+(const Dim& a, const Dim& b);
    friend Dim operator*(const Dim& a, const Dim& b);
    /// Divides and rounds down. Anything divided by 0 is 0.
    friend Dim operator/(const Dim& a, const Dim& b);
    friend Dim min(const Dim& a, const Dim& b);
    friend Dim max(const Dim& a, const Dim& b);
    /// Returns the size that two sizes broadcast to, assuming that they are compatible.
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
/// Returns the sizes with 1 in the place of each dynamic one.
Sizes minSizes(const Shape& shape);
Sizes evaluate(const Shape& shape, const Bindings& bindings = {});
/// Returns a text such as "[batch, 3, 224, 224]".
std::string toText(const Shape& shape);
std::string toText(const Sizes& sizes);

}  // namespace minnow::impl
