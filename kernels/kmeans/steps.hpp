// The k-means kernels that need no loop shape of their own.
#pragma once

#include "kernels/kmeans/kernels.hpp"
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
    const Bits<T> bits = bits_of(value) & std::numeric_limits<Key<T>>::max();
    const Bits<T> infinite = bits_of(std::numeric_limits<T>::infinity());
    const Bits<T> size = bits < infinite ? bits : 0;
    try_merge(partial, {size - 1, size});
    return bits == infinite ? 1 : 0;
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

SHARDRUN_HD inline double score_of(Score kind, Index row, double distance, double weight, Random random) {
  if (kind >= Score::farthest && weight == 0) return Missing::reserved_nan<double>();
  switch (kind) {
    case Score::cost: return weight == 0 ? 0 : weight * distance;
    case Score::earliest: return -static_cast<double>(row);
    case Score::farthest: return distance;
    case Score::chance: return weight / random.exponential(row);
    default: return weight * distance / random.exponential(row);
  }
}

template <class From, class To, class Loops>
void gather(Loops& loops, const View& from, const Pick* picks, Index count, To* to) {
  loops.for_each_cell(count, from.columns, [=] SHARDRUN_HD(Index i, Index column) {
    to[picks[i].to * from.columns + column] = from.as<From>()[picks[i].from * from.columns + column];
  });
}

template <class Loops>
class KernelsOn : public KmeansKernels {
 public:
  explicit KernelsOn(Loops loops) : loops_(loops) {}

  void place(const Model& model, Labels labels) override {
    if (model.placed == model.centroids) return;
    loops_.for_each_cell(labels.count, model.space.columns, [=] SHARDRUN_HD(Index i, Index column) {
      const Index at = (labels.first + i) * model.space.columns + column;
      model.placed[at] = model.space.metric.place(model.centroids[at], column);
    });
  }

  void update(const ClusterSums& sums, const Model& model, Labels labels) override {
    loops_.for_each_cell(labels.count, sums.columns, [=] SHARDRUN_HD(Index i, Index column) {
      const auto label = static_cast<Label>(labels.first + i);
      const double weight = sums.weight_of(label);
      if (weight == 0) return;
      model.centroids[label * sums.columns + column] =
          Summary::mean(sums.format.value(sums.sums_of(label) + column, sums.columns), weight);
    });
  }

  void score(const Batch& batch, Index first_row, Score kind, Random random, double* distances) override {
    loops_.for_each_scalar(batch.rows.rows, [=] SHARDRUN_HD(Index row) {
      distances[row] = batch.labels[row] == no_label
                           ? Missing::reserved_nan<double>()
                           : score_of(kind, first_row + row, distances[row], batch.weight(row), random);
    });
  }

  void put_roots(const Batch& batch, const double* distances, double scale, const Output& out) override {
    loops_.for_each_scalar(batch.rows.rows, [=] SHARDRUN_HD(Index row) {
      if (batch.labels[row] == no_label) return out.put_missing(row);
      const double root = std::sqrt(distances[row]) / scale;
      is_finite(root) ? out.put(row, root) : out.refuse(row);
    });
  }

  void survey(const View& values, Magnitudes* magnitudes, std::int64_t* fault) override {
    with_float_type(values.type, [&]<class T>(T) {
      loops_.fold(values.as<T>(), Lines{1, values.size(), 1}, MagnitudesFold<T>{magnitudes, fault});
    });
  }

  void check_weights(const Batch& batch, std::int64_t* fault) override {
    auto* rows = const_cast<void*>(batch.rows.data);
    loops_.for_each_scalar(batch.rows.rows, [=] SHARDRUN_HD(Index row) {
      if (batch.weights[row] < 0) shared_min(fault, Fault{row, 1, Fault::overflow}.packed());
      if (std::isnan(batch.weights[row])) Output{rows, fault, batch.rows.type}.put_missing(row * batch.rows.columns);
    });
  }

  void gather(const View& from, const Pick* picks, Index count, void* to, Type to_type) override {
    if (to_type == Type::f32) return kmeans::gather<float>(loops_, from, picks, count, static_cast<float*>(to));
    with_float_type(from.type,
                    [&]<class T>(T) { kmeans::gather<T>(loops_, from, picks, count, static_cast<double*>(to)); });
  }

  void draw(const Batch& batch, Index first_row, const double* distances, Odds odds, Random random, Drawn* drawn,
            Index capacity, std::int64_t* count) override {
    loops_.for_each_scalar(batch.rows.rows, [=] SHARDRUN_HD(Index row) {
      const double weight = batch.weight(row);
      if (batch.labels[row] == no_label || weight == 0) return;
      const double chance =
          odds.by_weight * weight + (odds.by_cost > 0 ? odds.by_cost * (weight * distances[row]) : 0) + odds.flat;
      if (random.uniform(first_row + row) >= chance) return;
      if (const Index slot = shared_add(count, 1); slot < capacity)
        drawn[slot] = {first_row + row, weight / std::min(chance, 1.0)};
    });
  }

  void blend(const Model& model, const Ingredient* ingredients, const int* starts, Index count, double* to) override {
    const Index columns = model.space.columns;
    loops_.for_each_cell(count, columns, [=] SHARDRUN_HD(Index row, Index column) {
      double sum = 0;
      for (int i = starts[row]; i < starts[row + 1]; ++i)
        sum += ingredients[i].fraction * model.centroids[ingredients[i].label * columns + column];
      to[row * columns + column] = sum;
    });
  }

 protected:
  Loops& loops() { return loops_; }

 private:
  Loops loops_;
};

}  // namespace shardrun::kmeans
