// The k-means kernels around the assignment, for any back end's loops.
#pragma once

#include "kernels/kmeans/model.hpp"
#include "kernels/statistics.hpp"

namespace shardrun::kmeans {

// A fold (see folds.hpp) that finds Magnitudes, passes over NaN, and reports an infinity as a Fault.
template <class T>
struct MagnitudesFold {
  using Value = T;
  struct Partial {
    Bits<T> least_less_one = std::numeric_limits<Bits<T>>::max();  // zero wraps round, and so never wins
    Bits<T> greatest = 0;
  };

  Magnitudes* magnitudes;
  std::int64_t* fault;

  SHARDRUN_HD Partial start(Index /*line*/) const { return {}; }

  SHARDRUN_HD std::uint64_t try_add(Partial& partial, T value, Index /*at*/) const {
    const Bits<T> size = is_finite(value) ? bits_of(std::abs(value)) : 0;
    try_merge(partial, {size - 1, size});
    return std::abs(value) == std::numeric_limits<T>::infinity() ? 1 : 0;
  }

  SHARDRUN_HD void add(Partial& partial, T value, Index at, Index /*line*/) const {
    if (try_add(partial, value, at) != 0) shared_min(fault, Fault{at, 0, Fault::overflow}.packed());
  }

  SHARDRUN_HD std::uint64_t try_merge(Partial& partial, const Partial& other) const {
    partial.least_less_one =
        other.least_less_one < partial.least_less_one ? other.least_less_one : partial.least_less_one;
    partial.greatest = other.greatest > partial.greatest ? other.greatest : partial.greatest;
    return 0;
  }

  SHARDRUN_HD void flush(const Partial& partial, Index /*line*/) const {
    if (partial.greatest == 0) return;
    shared_min(&magnitudes->least, ExtremeKeys::of(same_bits<T>(partial.least_less_one + 1)).least);
    shared_min(&magnitudes->greatest, ExtremeKeys::of(same_bits<T>(partial.greatest)).greatest);
  }
};

// Moves each centroid to the mean of its rows. That of an empty cluster stays.
template <class Loops>
void update(Loops& loops, const ClusterSums& sums, const Model& model) {
  loops.for_each_scalar(model.k * model.columns, [=] SHARDRUN_HD(Index i) {
    const auto label = static_cast<Label>(i / model.columns);
    const Index size = sums.sizes()[label];
    if (size == 0) return;
    model.centroids[i] = Summary::mean(sums.format.value(sums.sums_of(label) + i % model.columns, sums.columns), size);
  });
}

// Each row's distance from the centroid of its label, or the reserved NaN if it has none.
template <class T, class Loops>
void distances(Loops& loops, const Batch& batch, const Model& model, double* out) {
  loops.for_each_scalar(batch.rows.rows, [=] SHARDRUN_HD(Index row) {
    const Label label = batch.labels[row];
    out[row] = label == no_label ? Missing::reserved_nan<double>()
                                 : model.distance(batch.rows.as<T>() + row * model.columns, label);
  });
}

}  // namespace shardrun::kmeans
