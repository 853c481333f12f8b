// The weights that kmeans and predict read, and the labels that both write.
#pragma once

#include "ops/common/features.hpp"
#include "ops/kmeans/points.hpp"

namespace shardrun::kmeans {

// Null if the text is empty.
std::shared_ptr<const Input> open_weights(Context& context, const Features& features, const std::string& text);

Target labels_target(const Features& features, bool may_be_missing);
// `keeps_units` is false if the rows are scaled.
Target distances_target(const Features& features, bool may_be_missing, bool keeps_units);

// Writes a batch's labels, and its Euclidean distances if they have a target.
void store_labels(Worker& worker, const Batch& batch, const Region& region, const Space& space, const Target& labels,
                  const Target* distances);

// Of so many meetings of each row with one of `k` centroids. `more_bytes` are on the device beside those.
Workload workload_of(const Input& input, Index k, double meetings, Index more_bytes = 0);

}  // namespace shardrun::kmeans
