// The contents of model.filter: the centroids in float32, and how far each has just moved.
#pragma once

#include <array>

#include "kernels/kmeans/kernels.hpp"

namespace shardrun::cpu {

// One way to renew a row's bounds: score the centroids that moved most, and allow for the drift of the rest.
struct Tier {
  int scored;
  float drift;        // the largest among the rest
  float least_slack;  // between a row's bounds, for this tier to be a better buy than all the later ones
};

inline constexpr int tier_count = 8;

// What it costs to read a row and check its bounds, in scores of one centroid.
inline Index visit_cost(Index columns) { return 16 + 1000 / (columns + 5); }

struct Filter {
  struct Header {
    std::array<Tier, tier_count> tiers;  // the first scores no centroid, and the last scores all
    bool fresh;
  };

  Header* header;
  double* previous;  // model.placed at the last pack()
  float* factors;    // -2 times each centroid in the frame
  float* norms;      // squared; infinite for a far centroid
  float* biases;     // where a score starts: the norm, less the centroid's share of the error
  float* drifts;     // at least the Euclidean distance that it moved
  Label* by_drift;   // largest first

  explicit Filter(const Model& model);

  static Index bytes(Index columns, Index k);
};

void pack_filter(const Model& model, Labels labels);
void seal_filter(const Model& model, bool fresh);

}  // namespace shardrun::cpu
