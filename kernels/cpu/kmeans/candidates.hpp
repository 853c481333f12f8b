// Settles by the definition the rows that float32 scores leave in doubt.
#pragma once

#include <array>

#include "kernels/cpu/kmeans/tile.hpp"

namespace shardrun::cpu {

struct Doubt {
  Row row;
  float ceiling;  // as in a Ranking; if it is infinite, every centroid is a candidate
};

// The nearest of a row's candidates, and the two least values of Model::distance() among them.
struct Verdict {
  Label label = no_label;
  double least = infinity;
  double second = infinity;
};

using Verdicts = std::array<Verdict, Tile::panel_rows>;

// For up to a panel of rows without NaN. The tile must have been prepared for them.
Verdicts try_candidates(const View& rows, const Model& model, Tile& tile, std::span<const Doubt> doubts);

}  // namespace shardrun::cpu
