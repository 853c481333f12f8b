// Exact quantiles of the cells of a reduction, as NumPy's default method defines them.
#pragma once

#include "engine/cells/walk.hpp"

namespace shardrun {

// The fraction of a statistic such as "median" or "p99.9". Any other name gives nothing, but a percentile that is out
// of range is a BadValue.
std::optional<double> parse_quantile(const std::string& name);

// Writes the quantile of fractions[i] to targets[i], which is float64, and each cell's count of values to `count`
// unless that is null. The reduction has no weights. A collective call.
void write_quantiles(Executor& executor, Journal& journal, const cells::Reduction& reduction,
                     const std::vector<double>& fractions, std::span<const Target> targets, const Target* count);

}  // namespace shardrun
