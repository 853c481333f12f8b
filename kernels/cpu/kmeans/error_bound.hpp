// How far the filter's estimates may be from the truth, in the frame's units. docs/kmeans-filters.md derives it.
#pragma once

#include "kernels/kmeans/model.hpp"

namespace shardrun::cpu {

// A float32 sum starts afresh after this many columns, so that its error hardly grows with the width.
inline constexpr Index summed_columns = 128;

inline constexpr float unbounded = std::numeric_limits<float>::infinity();

// Each undoes a few roundings of a positive number.
inline float raised(float value) { return value * (1 + 0x1p-22F); }
inline float lowered(float value) { return value * (1 - 0x1p-22F); }

struct ErrorBound {
  double squared_scale;
  float relative;  // to the sum of the squared norms of a row and a centroid
  float absolute;  // for every underflow
  // Squared norms beyond these could overflow a score or the definition.
  float far_row;
  float far_centroid;

  explicit ErrorBound(const Space& space)
      : squared_scale(space.frame.scale * space.frame.scale),
        relative(static_cast<float>(2 * roundings(space.columns) + 20) * 0x1p-24F),
        absolute(static_cast<float>(space.columns) * 0x1p-64F),
        far_row(static_cast<float>(std::min(0x1p100, 0x1p1000 * std::min(squared_scale, 1.0)))),
        far_centroid(0x1p10F * far_row) {}

  // Bounds on a Euclidean distance, from the value of Model::distance().
  float root_above(double distance) const {
    return raised(std::sqrt(raised(static_cast<float>(distance * squared_scale)) + absolute));
  }

  float root_below(double distance) const {
    return root_of_lower(lowered(std::min(static_cast<float>(distance * squared_scale), far_centroid)) - absolute);
  }

  // The same from a lower bound on its square. NaN gives zero.
  static float root_of_lower(float square) { return lowered(std::sqrt(square > 0 ? square : 0)); }

 private:
  static Index roundings(Index columns) {
    return std::min(columns, summed_columns) + ceil_div(columns, summed_columns);
  }
};

}  // namespace shardrun::cpu
