// Fits models: seeding, Lloyd's iterations, restarts and the sweep over k.
#pragma once

#include "ops/kmeans/seeding.hpp"
#include "ops/step.hpp"

namespace shardrun::kmeans {

struct Fit {
  Index k = 0;
  Binary inertia;  // in the units of the input, or standardised
  double rmse = 0;
  std::vector<Index> moved;  // in each iteration
  bool converged = false;
  double score = not_a_number;  // Calinski-Harabasz, in a sweep
};

struct Fits {
  std::vector<Fit> by_k;
  Fit best;
};

// Leaves `clustering` with the best model's centroids, labels and sizes. A collective call.
Fits fit_all(Clustering& clustering, const Step& step, std::span<const double> given, const std::string& input_name);

}  // namespace shardrun::kmeans
