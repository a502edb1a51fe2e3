#include "backend/gpu/pieces.hpp"

#include <algorithm>

#include "core/base/integers.hpp"

namespace minnow::impl::gpu {

std::vector<Piece> cutIntoPieces(std::span<const Launch> launches, int64_t mostGroups) {
    std::vector<Piece> pieces;
    double pending = 0;
    for (size_t i = 0; i < launches.size(); ++i) {
        const int64_t groups = launches[i].groups;
        const int64_t wanted =
            std::max(divideUp(groups, mostGroups), static_cast<int64_t>(launches[i].cycles / kSubmissionCycles) + 1);
        const int64_t count = std::min(wanted, groups);
        for (int64_t piece = 0; piece < count; ++piece) {
            const double cycles = launches[i].cycles / static_cast<double>(count);
            const bool starts = pending > 0 && pending + cycles > kSubmissionCycles;
            pending = (starts ? 0 : pending) + cycles;
            const int64_t first = partStart(groups, count, piece);
            pieces.push_back({i, first, partStart(groups, count, piece + 1) - first, starts});
        }
    }
    return pieces;
}

}  // namespace minnow::impl::gpu
