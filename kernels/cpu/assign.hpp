// The CPU's k-means assignment.
#pragma once

#include "kernels/kmeans/model.hpp"

namespace shardrun::cpu {

void assign(const Batch& batch, const Model& model, const ClusterSums& sums);

}  // namespace shardrun::cpu
