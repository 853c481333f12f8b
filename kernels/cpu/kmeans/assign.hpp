// Finds each row's nearest centroid in up to three steps: bounds kept from the last assignment, float32 scores, and
// the definition itself.
#pragma once

#include "kernels/cpu/kmeans/scores.hpp"

namespace shardrun::cpu {

// A row's sketch: Euclidean distances in the frame's units. The default proves nothing.
struct Bounds {
  float upper = 0;  // to its own centroid
  float lower = 0;  // to any other
};

// What one thread keeps between batches, only to save allocations.
struct AssignScratch {
  Tile tile;
  std::array<std::vector<Row>, tier_count> by_tier;
  std::vector<Row> uncertain;
  std::vector<float> ceilings;  // of the uncertain rows
  std::vector<Pair> pairs;
  std::vector<double> distances;
  std::vector<Move> moves;
};

void assign(const Batch& batch, const Model& model, const ClusterSums& sums, AssignScratch& scratch);

}  // namespace shardrun::cpu
