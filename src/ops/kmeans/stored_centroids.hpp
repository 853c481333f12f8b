// Centroids that come from outside a fit: a model's, or those that --init gives.
#pragma once

#include "ops/kmeans/points.hpp"

namespace shardrun::kmeans {

// They are finite, but for the columns that are left out, where all of them are missing.
struct StoredCentroids {
  Buffer memory;  // on the host; empty if the values are a caller's own
  View values;    // zero where missing
  SizeRange sizes;
  std::vector<std::uint8_t> is_left_out;  // a flag for each column, or nothing if all count
};

// As float64 on the host.
StoredCentroids read_centroids(const Input& input);

// Checks a caller's array where it lies on the back end's GPU. Nothing if it must be read instead.
std::optional<StoredCentroids> borrow_centroids(Backend& backend, const Input& input);

// For the cosine metric, under which the nearest of other centroids is not the one at the smallest angle.
void require_unit_length(Backend& backend, const StoredCentroids& centroids, const std::string& name);

// All of a small input, which must be finite.
std::vector<double> read_finite(const Input& input);

}  // namespace shardrun::kmeans
