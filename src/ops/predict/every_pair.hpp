// Measures the distance of each row from every centroid. For a few rows that takes less time than preparing a filter.
#pragma once

#include "ops/kmeans/centroids.hpp"
#include "ops/kmeans/stored_centroids.hpp"

namespace shardrun::kmeans {

class EveryPair {
 public:
  // The stored centroids must stay in place.
  EveryPair(Points& points, const StoredCentroids& stored, Index k);

  static Footprint footprint(Executor& executor, Index columns, Index k);

  // Fills the batch's labels and distances, and returns the same rows with all the labels and their distances.
  Batch measure(Worker& worker, const Batch& batch) const;

 private:
  std::optional<Centroids> copy_;  // unless the stored centroids serve as they are
  Model model_;
};

}  // namespace shardrun::kmeans
