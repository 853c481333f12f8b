// How each column is standardised.
#pragma once

#include "engine/executor.hpp"

namespace shardrun::kmeans {

// Empty if the columns are not standardised.
struct Scaling {
  std::vector<double> offsets;
  std::vector<double> factors;
};

// Reads the input once. A collective call.
Scaling standardize(Executor& executor, const Input& input);

}  // namespace shardrun::kmeans
