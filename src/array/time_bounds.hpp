// The bounds of a time, such as time_bnds, to which CF gives the units and the calendar of that time.
#pragma once

#include "formats/format.hpp"

namespace shardrun {

// Fills in what the array does not declare itself, if it is such bounds.
void inherit_time_scale(const Container& container, StoredArray& array, ChunkCache& cache);

}  // namespace shardrun
