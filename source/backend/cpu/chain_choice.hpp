#pragma once

#include "core/schedule/schedule.hpp"

namespace minnow::impl::cpu {

/// Regions in a row, of which all but the last are read only by the others, and row by row.
struct ChainPlan {
    static constexpr int kLongest = 8;

    /// Both count from `first`.
    struct Link {
        int writer;
        int reader;
        bool isThroughWindow;  ///< It is the input of a Conv or Pool. Else each row reads the row of its own number.
    };

    int first;
    int end;
    std::vector<Link> links{};  ///< By ascending reader.
};

/// The elements in a row of the region's output.
Dim rowLengthOf(const Region& region);

/// Cuts the regions into chains, some of one region, so that little memory passes between them. `byRows` says which
/// kernels can be in a longer one.
std::vector<ChainPlan> chooseChains(const Schedule& schedule, const std::vector<bool>& byRows, const Bindings& hints);

}  // namespace minnow::impl::cpu
