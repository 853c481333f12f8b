// Exact statistics along the lines of an input: the body of reduce, and of sos for very long rows.
#pragma once

#include "engine/executor.hpp"
#include "engine/journal.hpp"

namespace shardrun {

// Where a kernel puts stats[i] of a region, for Worker::store() to write to targets[i].
StatOutputs statistic_outputs(Worker& worker, const std::vector<Stat>& stats, std::span<const Target> targets,
                              const Region& region);

// Writes stats[i] of every line to targets[i].
void write_line_statistics(Executor& executor, Journal& journal, const Input& input, Axis axis,
                           const std::vector<Stat>& stats, const std::vector<Target>& targets);

}  // namespace shardrun
