// The scheduler, which compiles one segment into a Schedule for any backend. It fuses nodes into regions, turns
// Transpose, Slice, Expand and Reshape into views, chooses layouts, and inserts the copies that remain.

#pragma once

#include "core/schedule/schedule.hpp"

namespace minnow::impl {

Schedule makeSchedule(const SegmentRequest& request);

}  // namespace minnow::impl
