// Float64 centroids on the device, with the forms of them that assignment needs.
#pragma once

#include "ops/kmeans/points.hpp"

namespace shardrun::kmeans {

inline Labels as_labels(Range range) { return {static_cast<Label>(range.begin), static_cast<Label>(range.size())}; }

// The space of models of up to `k` centroids, with the sketch that suits them and the executor's memory.
Space sketched_space(Executor& executor, Space space, Index k);

// The batch with a sketch in the worker's scratch memory.
Batch with_sketch(Worker& worker, Batch batch, const Space& space);

class Centroids {
 public:
  // Where the points keep sketches, a Clustering needs their own space.
  Centroids(Points& points, const Space& space, Index capacity);

  // At most. `space` comes from sketched_space().
  static Index bytes(Executor& executor, const Space& space, Index capacity);

  Index capacity() const { return capacity_; }
  double* data() const { return model_.centroids; }
  // As the last seal() left it.
  const Model& model() const { return model_; }

  // Copies `count` centroids from the host or the device.
  void set(const double* centroids, Index count);
  // The same for float64, or for float32 on the device.
  void set(const View& centroids);
  std::vector<double> download(Index count) const;
  // Moves `into` this share of the way to `other`.
  void merge(Label into, Label other, double share);
  // Puts centroid labels[i] at rows[i], as far as there are rows. A collective call.
  void move_to_rows(const std::vector<Label>& labels, const std::vector<Index>& rows);

  // Makes the first `k` fit for assignment. It is `fresh` unless they have only moved since the last call.
  const Model& seal(Index k, bool fresh = true);

 private:
  Points& points_;
  Executor& executor_;
  Index capacity_;
  Model model_;
  Buffer centroids_;
  Buffer placed_;
  Buffer filter_;
};

}  // namespace shardrun::kmeans
