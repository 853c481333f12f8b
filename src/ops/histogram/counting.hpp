// The passes of a histogram: one that finds the range of the values, and one that counts them in the bins of each cell.
#pragma once

#include "engine/cells/walk.hpp"
#include "ops/histogram/edges.hpp"

namespace shardrun::histogram {

// How many values fell in no bin.
struct Outside {
  Index below = 0;
  Index above = 0;
  Index nan = 0;
  Index missing = 0;  // or without a weight
};

// Throws unless the bins of one cell fit the memory.
void require_room_for(Index bins, const Executor& executor, const cells::Reduction& reduction);

// The least and greatest finite values of all cells together, if there are any. A collective call.
std::optional<Interval> find_range(Executor& executor, Journal& journal, const cells::Reduction& reduction,
                                   bool takes_only_positive);

// Writes the bins of each cell side by side to `counts`, which is int64 or, with weights, float64. A collective call.
Outside write_counts(Executor& executor, Journal& journal, const cells::Reduction& reduction,
                     const std::vector<double>& edges, bool is_logarithmic, const Target& counts);

}  // namespace shardrun::histogram
