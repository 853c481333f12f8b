// The numbers of a report.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace shardrun::report {

// A long double holds every 64-bit integer, and the difference of any two float64 values.
using Number = long double;
using Numbers = std::vector<Number>;

struct Point {
  Number x = 0;
  Number y = 0;
};

// The least and greatest of some finite values.
struct Extent {
  Number low = std::numeric_limits<Number>::infinity();
  Number high = -std::numeric_limits<Number>::infinity();

  bool is_empty() const { return low > high; }
  Number span() const { return high - low; }
  Number middle() const { return (low + high) / 2; }

  void include(Number value) {
    if (std::isfinite(value)) *this = {std::min(low, value), std::max(high, value)};
  }
};

}  // namespace shardrun::report
