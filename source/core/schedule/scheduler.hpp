#pragma once

#include "core/schedule/schedule.hpp"

namespace minnow::impl {

Schedule makeSchedule(const SegmentRequest& request);

}  // namespace minnow::impl
