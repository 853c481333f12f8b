// Float32 bounds on the squared distances between a tile's rows and the centroids, in the frame's units.
#pragma once

#include <vector>

#include "kernels/cpu/kmeans/error_bound.hpp"
#include "kernels/cpu/kmeans/filter.hpp"
#include "kernels/cpu/kmeans/tile.hpp"

namespace shardrun::cpu {

// For each row of a tile. A far row, or one with a NaN, has NaN for its bounds.
struct Ranking {
  Label labels[Tile::most_rows];   // the centroid with the least lower bound
  float least[Tile::most_rows];    // that bound
  float second[Tile::most_rows];   // the least among the other centroids
  float ceiling[Tile::most_rows];  // a centroid whose lower bound is above this cannot be the nearest
};

// Among `count` centroids: those listed, or the first if there is no list.
void rank(Tile& tile, const Filter& filter, const ErrorBound& bound, const Label* list, int count, Ranking& out);

// Appends the pairs that the ceilings do not rule out, with rows numbered within the tile, which has one panel.
void find_candidates(Tile& tile, const Filter& filter, const ErrorBound& bound, Labels labels, const float* ceilings,
                     std::vector<Pairing>& out);

}  // namespace shardrun::cpu
