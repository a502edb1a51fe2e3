#include "core/ops/packed_matrix.hpp"

#include <algorithm>

namespace minnow::impl {
namespace {

/// The axes of the codes: a Conv's taps, then those of the rows and of the columns.
Axes matrixOrder(const Op& op, const Packing& packing) {
    Axes order = axesOf(packing.codes->sizes().size(), {0, 1});
    const int64_t columns = isA<Conv>(op) || packing.isTransposed ? 0 : 1;
    order.insert(order.end(), {1 - columns, columns});
    return order;
}

}  // namespace

bool takesPacked(const Op& op, size_t input, const Packing& packing) {
    const Sizes& sizes = packing.codes->sizes();
    if (packing.codes->count() == 0) return false;
    if (packing.isFloat32()) return isA<MatMul>(op) && input == 1;
    if (isA<Gather>(op)) return input == 0;
    if (input != 1 || !(isA<MatMul>(op) ? sizes.size() == 2 : isA<Conv>(op) && sizes.size() > 2)) return false;
    const Axes order = matrixOrder(op, packing);
    const auto isUniform = [&](int64_t axis) { return packing.blockOn(axis) == sizes[axis]; };
    if (std::all_of(order.begin(), order.end() - 1, isUniform)) return true;
    const int64_t rows = order.end()[-2];
    return packing.blockOn(rows) % 8 == 0 && (isA<MatMul>(op) || sizes[rows] % packing.blockOn(rows) == 0);
}

PackedMatrix::PackedMatrix(const Op& op, const Packing& packing) : packing_(packing) {
    const Axes order = matrixOrder(op, packing);
    const Layout codes = Layout::dense(toShape(packing.codes->sizes())).selected(order);
    rows_ = codes.selected(axesOf(codes.rank() - 1)).offsets();
    columnStride_ = codes.strides.back().number();
    block_ = packing.scaleOf(rows_.back()) == 0 ? depth() : packing.blockOn(order.end()[-2]);
    for (int64_t k = 0; k < depth(); k += block_) rowScales_.push_back(packing.scaleOf(rows_[k]));
    for (int64_t c = 0; c < codes.shape.back().number(); ++c)
        columnScales_.push_back(packing.scaleOf(c * columnStride_));
}

float PackedMatrix::scale(int64_t block, int64_t column) const {
    return packing_.scales ? static_cast<float>(packing_.scales->real(rowScales_[block] + columnScales_[column])) : 1;
}

int PackedMatrix::zero(int64_t block, int64_t column) const {
    if (!packing_.scales) return 0;
    return static_cast<int>(packing_.zeroOf(rowScales_[block] + columnScales_[column]) -
                            lowestOf(packing_.codes->type()));
}

std::optional<int> PackedMatrix::commonZero() const {
    for (int64_t i = 1; packing_.zeros && i < packing_.zeros->count(); ++i) {
        if (packing_.zeroOf(i) != packing_.zeroOf(0)) return std::nullopt;
    }
    return zero(0, 0);
}

}  // namespace minnow::impl
