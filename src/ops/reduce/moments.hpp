// The statistics that follow from sums, counts and extremes, over any axes, with weights and in groups.
#pragma once

#include "engine/cells/reduction.hpp"
#include "engine/pass.hpp"

namespace shardrun {

// With no more values than this, rounding a cell's exact sum costs more than adding to it.
inline constexpr Index short_cell_values = 64;

// How the reduction runs along the lines of a matrix, if it does and if that is its quickest way.
std::optional<Axis> quick_line_axis(const cells::Reduction& reduction);

// Writes stats[i] of every cell to targets[i]. A collective call.
void write_moments(Executor& executor, Journal& journal, const cells::Reduction& reduction,
                   const std::vector<Stat>& stats, const std::vector<Target>& targets);

}  // namespace shardrun
