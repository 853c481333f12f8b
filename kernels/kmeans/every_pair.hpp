// The steps around KmeansKernels::distances() when each row meets every centroid, so that no filter is needed.
#pragma once

#include "kernels/backend.hpp"

namespace shardrun::kmeans {

// Gives each row of the batch all the labels, in order.
struct ListLabels {
  Batch batch;

  template <class Loops>
  void operator()(Loops& loops) const {
    const Batch all = batch;
    loops.for_each_cell(all.rows.rows, all.labels_per_row, [=] SHARDRUN_HD(Index row, Index label) {
      all.labels[row * all.labels_per_row + label] = static_cast<Label>(label);
    });
  }
};

// Gives `to` the label and distance of each row's nearest centroid. A row with a NaN loses its labels in both.
struct TakeNearest {
  Batch from;
  Batch to;

  template <class Loops>
  void operator()(Loops& loops) const {
    const Batch all = from;
    const Batch nearest = to;
    loops.for_each_scalar(all.rows.rows, [=] SHARDRUN_HD(Index row) {
      const int k = all.labels_per_row;
      const double* distances = all.distances + row * k;
      Label best = 0;
      double least = distances[0];
      for (Label label = 1; label < k; ++label) {
        if (!is_nearer(distances[label], label, least, best)) continue;
        best = label;
        least = distances[label];
      }
      for (Label label = 0; label < k && std::isnan(least); ++label) all.labels[row * k + label] = no_label;
      nearest.labels[row] = std::isnan(least) ? no_label : best;
      nearest.distances[row] = least;
    });
  }
};

// As KmeansKernels::put_roots(), without the roots.
struct PutSquares {
  Batch batch;
  double scale = 1;
  Output out;

  template <class Loops>
  void operator()(Loops& loops) const {
    const PutSquares self = *this;
    loops.for_each_scalar(batch.rows.rows * batch.labels_per_row, [=] SHARDRUN_HD(Index at) {
      if (self.batch.labels[at] == no_label) return self.out.put_missing(at);
      const double weight = self.batch.weight(at / self.batch.labels_per_row);
      const double square = weight == 0 ? 0 : weight * self.batch.distances[at] / self.scale / self.scale;
      is_finite(square) ? self.out.put(at, square) : self.out.refuse(at);
    });
  }
};

}  // namespace shardrun::kmeans
