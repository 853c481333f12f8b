// Mini-batch training, and then one exact labelling of all the rows.
#pragma once

#include "ops/kmeans/census.hpp"
#include "ops/kmeans/trainer.hpp"

namespace shardrun::kmeans {

class Minibatch final : public Method {
 public:
  Minibatch(Points& points, Centroids& centroids, std::optional<double> passes)
      : points_(points), executor_(points.executor()), centroids_(centroids), passes_(passes) {}

  static Footprint footprint(Executor& executor, const Input& input, Index k, std::optional<double> passes);

  Totals run(Attempt& attempt, Index k, const Start& start, const Observer& observer) override;
  void save(Attempt& attempt) const override;
  void label_by(const std::vector<double>& centroids, Index k) override;
  std::span<const Index> sizes() const override { return census_.sizes; }
  void read_results(bool with_distances, const LabelledRows::Visit& visit) override;

  // The two halves of run(), without its clocks.
  void train(const Attempt& attempt, Index k, const Start& start, const Observer& observer);
  Totals label_and_repair(Index k);

 private:
  void label_all(Index k);
  void update_exactly(Index k);
  bool serve_outliers(Index k, std::vector<Removal>& removals);
  bool keep_if_better(Index k, const std::vector<double>& before);
  bool fill_empty_clusters(Index k);

  Points& points_;
  Executor& executor_;
  Centroids& centroids_;
  std::optional<double> passes_;
  std::optional<Trainer> trainer_;  // it lasts through the labelling, for which a checkpoint holds its last state
  bool has_started_ = false;
  Census census_;
};

}  // namespace shardrun::kmeans
