// Takes surplus centroids away by Ward's rule: the merges that raise the inertia least go first.
#pragma once

#include "ops/kmeans/clustering.hpp"

namespace shardrun::kmeans {

// Leaves `k` centroids, with which the rows have yet to be labelled.
void merge_down(Clustering& clustering, Index k);

}  // namespace shardrun::kmeans
