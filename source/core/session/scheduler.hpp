#pragma once

#include "core/session/schedule.hpp"

namespace minnow::impl {

Schedule makeSchedule(const SegmentRequest& request);

}  // namespace minnow::impl
