// Checks that data sets which are joined by rows belong together.
#pragma once

#include "array/part.hpp"

namespace shardrun {

// Throws unless they agree in whatever they declare, time increases from each to the next, and no rows come twice. It
// works from their summaries, and opens again only files whose digests differ. A collective call of the openers.
void require_joinable(const PackedList<Part>& parts, const OpenerPool& openers, ChunkCache& cache);

}  // namespace shardrun
