// The exact sum of the rows' scores, over all workers and ranks.
#pragma once

#include "engine/summing.hpp"

namespace shardrun::kmeans {

// An executor can have one at a time.
class ScoreSum {
 public:
  explicit ScoreSum(Executor& executor) : executor_(executor), shared_(executor, 1, {.sum = true}) {}

  void add(Worker& worker, const double* scores, Range rows) {
    const View values{scores, Type::f64, rows.size(), 1, Missing::as(Missing::reserved_nan<double>())};
    shared_.of(worker).add(values, {1, rows.size(), 1}, rows.begin);
  }

  // None if a score overflowed. A collective call.
  std::optional<Binary> total() {
    ExactSum sum;
    sum.add(executor_.lead().download(shared_.combine().sums, 1).front());
    return sum.non_finite.any() ? std::nullopt : std::optional(sum.value());
  }

 private:
  Executor& executor_;
  SharedSummaries shared_;
};

}  // namespace shardrun::kmeans
