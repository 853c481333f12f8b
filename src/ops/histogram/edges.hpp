// The edges of a histogram's bins.
#pragma once

#include <optional>
#include <vector>

#include "kernels/portable.hpp"

namespace shardrun::histogram {

// Both ends are finite and included.
struct Interval {
  double low = 0;
  double high = 0;
};

// Those of numpy.histogram or, if logarithmic, of numpy.geomspace. There is no interval if there are no values.
// Throws unless they rise.
std::vector<double> edges_of(std::optional<Interval> interval, Index bins, bool is_logarithmic);

}  // namespace shardrun::histogram
