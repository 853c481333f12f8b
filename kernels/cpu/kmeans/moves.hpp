// Moves rows between the exact sums of clusters, which all threads share.
#pragma once

#include <span>

#include "kernels/kmeans/sums.hpp"

namespace shardrun::cpu {

void apply_moves(const Batch& batch, std::span<const Move> moves, const ClusterSums& sums);

}  // namespace shardrun::cpu
