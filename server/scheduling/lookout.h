#pragma once

#include <functional>

#include "server/scheduling/statistics.h"

namespace tensord {

// Calls `look` about once in each `period` until it gives true. One thread does this for the whole
// process, so `look` must be quick. For waits that are too rare to be worth a signal.
void KeepLookout(Clock::duration period, std::function<bool()> look);

}  // namespace tensord
