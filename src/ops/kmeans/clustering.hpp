// The labels and exact sums that centroids give some Points, and the step of Lloyd's algorithm.
#pragma once

#include "ops/kmeans/centroids.hpp"

namespace shardrun::kmeans {

// Calls that pass over the rows are collective. The Points hold the labels, so those belong to whatever labelled them
// last.
class Clustering {
 public:
  Clustering(Points& points, Centroids& centroids);

  // For each limb of the sums: this rank's, and those of all ranks.
  static Index bytes_per_limb(Index k, Index columns) { return 16 * k * (columns + 2); }

  Index k() const { return mine_.k; }

  // Labels every row by the first `k` centroids. iterate() and the sizes need `with_sums`.
  void start(Index k, bool with_sums = true);
  // Moves the centroids and labels every row again. Returns how many labels changed.
  Index iterate();

  std::span<const Index> sizes() const { return {header_.sizes(), static_cast<std::size_t>(k())}; }
  Index labelled_rows() const { return std::reduce(sizes().begin(), sizes().end()); }
  // Those with no weight.
  std::vector<Label> empty_clusters() const;
  double total_weight() const;

  // The exact sum of the rows' costs under the metric; none if one overflowed.
  std::optional<Binary> total_cost();
  // The rows with the `count` highest scores, highest first and the lowest row on a tie. Fewer if fewer have a score.
  std::vector<Index> choose(Index count, Score kind, Random random = Random(0));
  // The distances are in the worker's scratch memory.
  Batch with_distances(Worker& worker, Batch batch) const;

 private:
  void assign(bool fresh, bool with_sums);
  double* scores(Worker& worker, const Batch& batch, Range rows, Score kind, Random random = Random(0)) const;

  Points& points_;
  Executor& executor_;
  Centroids& centroids_;
  Buffer words_;
  ClusterSums mine_;
  ClusterSums all_;
  std::vector<std::int64_t> header_words_;
  ClusterSums header_;  // the header of all_, on the host
};

}  // namespace shardrun::kmeans
