// What kmeans and predict read besides the data, and the labels that both write.
#pragma once

#include "ops/common/features.hpp"
#include "ops/kmeans/points.hpp"

namespace shardrun::kmeans {

// All of a small input, which must be finite.
std::vector<double> read_finite(const Input& input);

// Centroids are finite, but for the columns that are left out, where all of them are missing.
struct StoredCentroids {
  std::vector<double> values;  // zero where missing
  SizeRange sizes;
  std::vector<std::uint8_t> is_left_out;  // a flag for each column, or nothing if all count
};

StoredCentroids read_centroids(const Input& input);

Target labels_target(const Features& features, bool may_be_missing);
// `keeps_units` is false if the rows are scaled.
Target distances_target(const Features& features, bool may_be_missing, bool keeps_units);

// Writes a batch's labels, and its Euclidean distances if they have a target.
void store_labels(Worker& worker, const Batch& batch, const Region& region, const Space& space, const Target& labels,
                  const Target* distances);

// Of so many meetings of each row with one of `k` centroids. `more_bytes` are on the device beside those.
Workload workload_of(const Input& input, Index k, double meetings, Index more_bytes = 0);

}  // namespace shardrun::kmeans
