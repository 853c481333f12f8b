// Mini-batch training. Ranks divide the search for each batch's labels, and all end a step with the same centroids.
#pragma once

#include "kernels/kmeans/training.hpp"
#include "ops/kmeans/batch_cache.hpp"
#include "ops/kmeans/cells.hpp"
#include "ops/kmeans/centroids.hpp"

namespace shardrun::kmeans {

// A centroid that could merge with its heir.
struct Removal {
  Label label;
  Label heir;
  double share;  // of the two's weight
  double cost;
};

// Whenever a call throws, the state is that between two steps. All calls but state() are collective.
class Trainer {
 public:
  Trainer(Points& points, Index k, std::optional<double> passes, Random random);

  // Adds what training takes to a footprint.
  static void add_to(Footprint& footprint, const Input& input, Index k, std::optional<double> passes);

  // One of these comes first.
  void start_from_rows();
  void start_from(const Centroids& centroids);
  void restore(const std::string& state);

  const Schedule& schedule() const { return schedule_; }
  Index steps_done() const { return step_; }
  bool is_done() const { return step_ >= schedule_.steps(); }
  void step();

  // For a checkpoint.
  std::string state() const;
  // Ends the training, and frees what only steps need.
  void finish(Centroids& centroids);
  // Up to `count` that could be made together, the cheapest first. The costs are for rows of this total weight.
  std::vector<Removal> cheapest_removals(std::size_t count, double weight) const;

 private:
  Index coordinates() const { return learner_.k * learner_.centroids.width; }
  void use(Coding coding);
  SortedBatch sorted(const Codes& rows) const;
  void search(const Codes& rows);
  void update(const SortedBatch& batch);
  void project_on_sphere();
  void review(std::span<const ClusterMoments> moments);

  Points& points_;
  Executor& executor_;
  Random random_;
  Schedule schedule_;
  bool divides_update_;
  Index step_ = 0;
  Coding coding_;
  Buffer model_memory_;
  Buffer batch_memory_;
  Learner learner_;
  Buffer reviewed_moments_;  // on the host
  std::optional<Cells> cells_;
  std::optional<BatchCache> batches_;
};

}  // namespace shardrun::kmeans
