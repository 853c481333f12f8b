// The contract of the k-means kernels. They run on the queue of the Backend that owns them.
#pragma once

#include "kernels/kmeans/sums.hpp"
#include "kernels/output.hpp"
#include "kernels/random.hpp"

namespace shardrun {

// What becomes of a row's distance. A row with no label gets the reserved NaN. So does a row of no weight in the last
// two, by which rows are chosen.
enum class Score : std::uint8_t {
  cost,  // weight times distance
  weight,
  earliest,  // higher for a lower row
  farthest,  // the distance itself
  chance,    // the highest are a sample in proportion to weight
};

// Copies row `from` of one matrix to row `to` of another.
struct Pick {
  Index from;
  Index to;
};

struct Labels {
  Label first;
  Label count;
};

class RowKernels;
class SearchKernels;
class TrainingKernels;

class KmeansKernels {
 public:
  virtual ~KmeansKernels() = default;

  // Zero if a sketch would not pay for models of up to `k` centroids. Assignment works without one, too.
  virtual Index sketch_row_bytes(const Space& space, Index k) const = 0;
  // Enough for any model of up to `k` centroids. The memory starts uninitialised.
  virtual Index filter_bytes(const Space& space, Index k) const = 0;
  // Makes batch.sketch from the rows.
  virtual void sketch(const Batch& batch, const Space& space) = 0;

  // After centroids change come place() and pack() for every label, which threads may share out,
  // and then one seal(). It is `fresh` unless the centroids have only moved since the last.
  virtual void place(const Model& model, Labels labels) = 0;
  virtual void pack(const Model& model, Labels labels) = 0;
  virtual void seal(const Model& model, bool fresh) = 0;

  // Gives each row its nearest centroid, or leaves it no_label if it has a NaN. Rows that move are counted and moved
  // in `sums`, if that has words; all the threads of a process share it. Between two seal() calls a row is assigned
  // once, and after a fresh one it starts from no_label. A sketch may remember what that allows.
  virtual void assign(const Batch& batch, const Model& model, const ClusterSums& sums) = 0;
  // Moves centroids to the means of their rows. That of a cluster with no weight stays.
  virtual void update(const ClusterSums& sums, const Model& model, Labels labels) = 0;
  // Fills batch.distances; with anything where there is no label. On a GPU the rows may be 16-bit floats.
  virtual void distances(const Batch& batch, const Model& model) = 0;
  virtual void score(const Batch& batch, Index first_row, Score kind, Random random, double* scores) = 0;
  // Writes the Euclidean distances, with the metric's scale undone.
  virtual void put_roots(const Batch& batch, double scale, const Output& out) = 0;

  // Folds float values into `magnitudes`. An infinity is a Fault.
  virtual void survey(const View& values, Magnitudes* magnitudes, std::int64_t* fault) = 0;
  // A negative weight is a Fault of tag 1.
  virtual void check_weights(const Batch& batch, std::int64_t* fault) = 0;

  virtual void gather(const View& from, const Pick* picks, Index count, double* to) = 0;

  virtual RowKernels& rows() = 0;
  virtual SearchKernels& search() = 0;
  virtual TrainingKernels& training() = 0;
};

}  // namespace shardrun
