// Lloyd's iterations over all ranks. Every call is collective.
#pragma once

#include "ops/kmeans/points.hpp"

namespace shardrun::kmeans {

class Lloyd {
 public:
  // Labels every row.
  Lloyd(Points& points, const Centroids& start);

  // Moves the centroids and labels every row again. Returns how many labels changed.
  Index iterate();

  Centroids centroids() const { return model_.download(); }
  std::span<const Index> sizes() const { return std::span(counts_).subspan(1); }
  Index rows_in_use() const { return std::reduce(sizes().begin(), sizes().end()); }

  // The exact sum of the rows' distances, in the input's units.
  Binary inertia();

 private:
  void assign();

  Points& points_;
  Team& team_;
  DeviceModel model_;
  Buffer words_;
  ClusterSums mine_;
  ClusterSums all_;
  std::vector<Index> counts_;  // the moves so far, and then the sizes
};

}  // namespace shardrun::kmeans
