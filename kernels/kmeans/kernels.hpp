// The contract of the k-means kernels. They run on the queue of the Backend that owns them.
#pragma once

#include "kernels/kmeans/sums.hpp"
#include "kernels/output.hpp"
#include "kernels/random.hpp"

namespace shardrun {

// What becomes of a row's distance. A row with no label gets the reserved NaN. So does a row of no weight in the last
// three, by which rows are chosen.
enum class Score : std::uint8_t {
  cost,            // weight times distance
  earliest,        // higher for a lower row
  farthest,        // the distance itself
  chance,          // the highest are a sample in proportion to weight
  chance_by_cost,  // or to cost
};

// Copies row `from` of one matrix to row `to` of another.
struct Pick {
  Index from;
  Index to;
};

// A row is drawn with probability by_weight * weight + by_cost * cost + flat.
struct Odds {
  double by_weight;
  double by_cost;
  double flat;
};

struct Drawn {
  Index row;
  double weight;  // its own, over its probability
};

// A centroid's cheapest merge, by Ward's rule, with one that is heavier, or as heavy and earlier.
struct Partner {
  double cost = infinity;
  Label label = no_label;
};

// One centroid's share in a merged one.
struct Ingredient {
  Label label;
  double fraction;
};

struct Labels {
  Label first;
  Label count;
};

class KmeansKernels {
 public:
  virtual ~KmeansKernels() = default;

  // Zero if a sketch would not pay for models of up to `k` centroids. Assignment works without one, too.
  virtual Index sketch_row_bytes(Index columns, Index k) const = 0;
  // Enough for any model of up to `k` centroids. The memory starts uninitialised.
  virtual Index filter_bytes(const Space& space, Index k) const = 0;
  // Makes batch.sketch from the rows.
  virtual void sketch(const Batch& batch, const Space& space) = 0;

  // After centroids change come place() and pack() for every label, which threads may share out in multiples of
  // sketch_group, and then one seal(). It is `fresh` unless the centroids have only moved since the last.
  virtual void place(const Model& model, Labels labels) = 0;
  virtual void pack(const Model& model, Labels labels) = 0;
  virtual void seal(const Model& model, bool fresh) = 0;

  // Gives each row its nearest centroid, or leaves it no_label if it has a NaN. Rows that move are counted and moved
  // in `sums`, if that has words; all the threads of a process share it. Between two seal() calls a row is assigned
  // once, and after a fresh one it starts from no_label. A sketch may remember what that allows.
  virtual void assign(const Batch& batch, const Model& model, const ClusterSums& sums) = 0;
  // Moves centroids to the means of their rows. That of a cluster with no weight stays.
  virtual void update(const ClusterSums& sums, const Model& model, Labels labels) = 0;
  // Each row's distance from the centroid of its label; anything if it has none.
  virtual void distances(const Batch& batch, const Model& model, double* out) = 0;
  virtual void score(const Batch& batch, Index first_row, Score kind, Random random, double* distances) = 0;
  // Writes the Euclidean distances, with the metric's scale undone.
  virtual void put_roots(const Batch& batch, const double* distances, double scale, const Output& out) = 0;

  // Folds float values into `magnitudes`. An infinity is a Fault.
  virtual void survey(const View& values, Magnitudes* magnitudes, std::int64_t* fault) = 0;
  // Makes the rows with a missing weight missing. A negative weight is a Fault of tag 1.
  virtual void check_weights(const Batch& batch, std::int64_t* fault) = 0;

  // `to_type` is that of `from`, or float64.
  virtual void gather(const View& from, const Pick* picks, Index count, void* to, Type to_type) = 0;
  // Appends to `drawn` in any order. `count` goes on rising beyond `capacity`.
  virtual void draw(const Batch& batch, Index first_row, const double* distances, Odds odds, Random random,
                    Drawn* drawn, Index capacity, std::int64_t* count) = 0;
  // Needs only place(). Fills partners[label] for the given labels.
  virtual void find_partners(const Model& model, const double* weights, Labels labels, Partner* partners) = 0;
  // Row i of `to` is the sum of ingredients[starts[i]] to ingredients[starts[i + 1] - 1].
  virtual void blend(const Model& model, const Ingredient* ingredients, const int* starts, Index count, double* to) = 0;
};

// The order of offers does not matter.
SHARDRUN_HD inline void offer_partner(Partner& best, Partner other) {
  const bool wins = other.cost < best.cost || (other.cost == best.cost && other.label > best.label);
  if (wins) best = other;
}

SHARDRUN_HD inline Partner as_partner(Label own, double own_weight, Label other, double other_weight, double distance) {
  const bool eligible = other_weight > own_weight || (other_weight == own_weight && other < own);
  const double cost = own_weight == 0 ? 0 : distance * (own_weight * (other_weight / (own_weight + other_weight)));
  return eligible ? Partner{cost, other} : Partner{};
}

}  // namespace shardrun
