#include "core/ops/winograd.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace minnow::impl {
namespace {

/// Returns all interpolation points but the last, which is infinity. The square roots of 1/2 and 2 lose fewer digits
/// than 1 and 2 would.
std::vector<double> finitePoints(int64_t size) {
    using std::numbers::sqrt2;
    return size == 2 ? std::vector{0.0, 1.0, -1.0} : std::vector{0.0, 1 / sqrt2, -1 / sqrt2, sqrt2, -sqrt2};
}

}  // namespace

// A row has the coefficients of the polynomial that is 0 at all the other finite points.
std::vector<float> winogradInputs(int64_t size) {
    const std::vector<double> points = finitePoints(size);
    std::vector<float> matrix;
    for (size_t row = 0; row <= points.size(); ++row) {
        std::vector<double> polynomial(points.size() + 1);
        polynomial[0] = 1;
        for (size_t other = 0; other < points.size(); ++other) {
            for (size_t i = polynomial.size(); other != row && i-- > 0;)
                polynomial[i] = (i > 0 ? polynomial[i - 1] : 0) - polynomial[i] * points[other];
        }
        for (const double value : polynomial) matrix.push_back(std::abs(value) < 1e-9 ? 0 : static_cast<float>(value));
    }
    return matrix;
}

std::vector<float> winogradOutputs(int64_t size) {
    std::vector<float> matrix;
    for (int64_t row = 0; row < size; ++row) {
        for (const double point : finitePoints(size)) matrix.push_back(static_cast<float>(std::pow(point, row)));
        matrix.push_back(row == size - 1 ? 1 : 0);
    }
    return matrix;
}

std::vector<float> winogradWeights(int64_t size) {
    const std::vector<double> points = finitePoints(size);
    std::vector<std::array<double, 3>> rows;
    for (const double p : points) {
        double divisor = 1;
        for (const double other : points) divisor *= other == p ? 1 : p - other;
        rows.push_back({1 / divisor, p / divisor, p * p / divisor});
    }
    rows.push_back({0, 0, 1});
    std::vector<float> matrix;
    for (const auto& down : rows) {
        for (const auto& across : rows) {
            for (int tap = 0; tap < 9; ++tap) matrix.push_back(static_cast<float>(down[tap / 3] * across[tap % 3]));
        }
    }
    return matrix;
}

}  // namespace minnow::impl
