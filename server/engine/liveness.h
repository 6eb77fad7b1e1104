// How long values live, and what memory that takes.

#pragma once

#include <cstdint>

#include "server/engine/dataflow.h"

namespace tensord {

// Marks the last use of each value, and gives those that are read and are not constants a slot,
// which values that never live at the same time share. Returns the number of slots.
int AssignSlots(Dataflow& flow);

// See Program::PeakBytes. Requires AssignSlots.
int64_t PeakBytes(const Dataflow& flow, int workers, bool inputs_donated);

}  // namespace tensord
