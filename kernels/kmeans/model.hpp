// What the k-means kernels work on, and the definition of distance that every label must honour.
#pragma once

#include "kernels/view.hpp"

namespace shardrun {

using Label = std::int32_t;

// The label of a row with a missing value, and of every row before its first assignment.
inline constexpr Label no_label = -1;

// Seeding works with twice as many, and the GPU's filter numbers its tiles of centroids in 16 bits.
inline constexpr Index max_clusters = Index{1} << 22;

// Places values in the space where distances are taken.
struct Metric {
  double scale = 1;                 // a power of two that keeps squares from overflowing or underflowing
  const double* offsets = nullptr;  // with `factors`, standardises each column instead
  const double* factors = nullptr;

  bool is_identity() const { return offsets == nullptr && scale == 1; }

  SHARDRUN_HD double place(double value, Index column) const {
    return offsets == nullptr ? value * scale : (value - offsets[column]) * factors[column];
  }
};

// One term of a distance. Terms are added left to right, and the build forbids contraction into FMA.
SHARDRUN_HD inline double squared_difference(double a, double b) { return (a - b) * (a - b); }

// Centres and scales placed values, so that low precision serves a filter well. It changes speed, never a result.
struct Frame {
  static constexpr double typical_norm = 32;

  const double* center = nullptr;
  const int* spread_ranks = nullptr;  // 0 for the column that varies most
  double scale = 1;                   // a power of two from 2^-490 to 2^490

  SHARDRUN_HD double apply(double placed, Index column) const { return (placed - center[column]) * scale; }
};

// What stays the same for all the models of one input.
struct Space {
  Index columns = 0;
  Metric metric;
  Frame frame;
  Index sketch_row_bytes = 0;  // zero if the rows have no sketch
};

struct Model {
  Space space;
  int k = 0;
  double* centroids = nullptr;  // k by columns, in the input's units
  double* placed = nullptr;     // the same under the metric
  void* filter = nullptr;       // the back end's own form of them

  template <class T>
  SHARDRUN_HD double distance(const T* row, Label label) const {
    const double* centroid = placed + label * space.columns;
    double sum = 0;
    for (Index i = 0; i < space.columns; ++i) sum += squared_difference(space.metric.place(row[i], i), centroid[i]);
    return sum;
  }
};

// Rows of float32 or float64. One with a missing value holds a NaN.
struct Batch {
  View rows;
  Label* labels = nullptr;
  double* weights = nullptr;  // none if all are 1
  void* sketch = nullptr;     // the back end's own form of the rows
  bool keeps_sketch = false;  // from one assignment to the next

  SHARDRUN_HD double weight(Index row) const { return weights == nullptr ? 1.0 : weights[row]; }
};

// A sketch covers whole groups of this many rows, and can be divided only between them.
inline constexpr Index sketch_group = 64;

inline constexpr Index max_batch_rows = Index{1} << 24;

// What the device's assignment may take for each row of its largest batch.
inline constexpr Index assign_scratch_per_row = 56;

}  // namespace shardrun
