// What kmeans and predict read besides the data, and the labels that both write.
#pragma once

#include "ops/context.hpp"
#include "ops/kmeans/points.hpp"

namespace shardrun::kmeans {

// All of a small input, which must be finite.
std::vector<double> read_finite(const Input& input);

Target labels_target(Index rows, bool may_be_missing);

// Of some passes with k centroids, while models of `all_centroids` in all exist.
Workload workload_of(const Input& input, Index k, Index all_centroids, Index passes);

}  // namespace shardrun::kmeans
