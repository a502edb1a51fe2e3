// Chooses the vector loop for a Cast, for the pairs of types that have one. convert() falls back on scalar code.

#include <algorithm>

#include "backend/cpu/matrix.hpp"
#include "backend/cpu/microkernels/indexing.hpp"

namespace minnow::impl::cpu {

bool tryCastInVectors(const Microkernels& microkernels, const Matrix& from, const Matrix& to, int64_t rows,
                      int64_t columns) {
    using enum DataType;
    static constexpr DataType kTypes[] = {Float32, Float16, Bool, Int32, Int64};
    const int64_t source = std::ranges::find(kTypes, from.type) - kTypes;
    const int64_t target = std::ranges::find(kTypes, to.type) - kTypes;
    if (from.columnStride != 1 || std::max(source, target) == std::ssize(kTypes)) return false;
    const bool isOneRow = from.rowStride == columns && to.rowStride == columns;
    const int64_t length = isOneRow ? rows * columns : columns;
    const auto cast = microkernels.indexing->casts[source][target];
    if (!cast || length < 8) return false;
    for (int64_t r = 0; r < (isOneRow ? 1 : rows); ++r) cast(from.from(r, 0).data, to.from(r, 0).data, length);
    return true;
}

}  // namespace minnow::impl::cpu
