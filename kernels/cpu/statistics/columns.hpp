// Sums, extremes and counts down columns, straight from their stored type.
//
// A lane follows one column, through a few rows at a time, in arithmetic that is proved exact afterwards. Its totals
// wait in arrays from one tile to the next, because the limbs of many columns would not stay in the cache.
#pragma once

#include <vector>

#include "kernels/statistics.hpp"

namespace shardrun::cpu {

class ColumnLanes {
 public:
  static bool serves(Type type, Needs needs) {
    return is_float(type) ? !needs.positions && !needs.squares : !needs.squares || size_of(type) <= 2;
  }

  // The tile is one block of rows. The state is up to date only after flush().
  void accumulate(const View& tile, Lines lines, Index first_step, const Summaries& state);
  void flush();
  // Whether so many sums had to be redone that the general fold would be faster for this state.
  bool struggles_with(const Summaries& state) const {
    return state.missing == state_.missing && redone_ > 64 + done_ / 16;
  }

 private:
  template <class Present>
  class Strip;

  Summaries state_;
  Type type_ = Type::f64;
  Index done_ = 0;
  Index redone_ = 0;
  // One entry a lane. The keys are those of the stored type.
  std::vector<double> high_;
  std::vector<double> low_;
  std::vector<std::int64_t> least_;
  std::vector<std::int64_t> greatest_;
  std::vector<Index> least_at_;
  std::vector<Index> greatest_at_;
  std::vector<std::int64_t> missing_;
  std::vector<std::uint64_t> squares_;  // of narrow integers, which fit until the state's carries are due
};

}  // namespace shardrun::cpu
