#include "ops/kmeans/minibatch.hpp"

#include "ops/kmeans/clustering.hpp"
#include "ops/kmeans/distinct_rows.hpp"
#include "ops/kmeans/labeller.hpp"

namespace shardrun::kmeans {
namespace {

// Moving centroids that have rows costs another labelling, which a gain of this share of the inertia repays.
constexpr double least_gain = 2e-3;
constexpr int most_outlier_rounds = 8;
constexpr std::size_t most_outlier_moves = 256;
constexpr int most_exact_updates = 10;

// Exact sums take more memory than all the rest of a model.
bool has_room_for_sums(Index k, Index columns) { return k * columns <= Index{1} << 22; }

}  // namespace

Footprint Minibatch::footprint(Executor& executor, const Input& input, Index k, std::optional<double> passes) {
  Footprint footprint = Labeller::footprint(executor, input.columns(), k);
  footprint.rows.keeps_distances = true;
  footprint.model_bytes += 16 * k * std::ssize(executor.workers());
  if (has_room_for_sums(k, input.columns())) footprint.bytes_per_limb = Clustering::bytes_per_limb(k, input.columns());
  Trainer::add_to(footprint, input, k, passes);
  return footprint;
}

Totals Minibatch::run(Attempt& attempt, Index k, const Start& start, const Observer& observer) {
  {
    const Timed timed(executor_.seconds().train);
    train(attempt, k, start, observer);
  }
  const Timed timed(executor_.seconds().label);
  const Progress::Stage stage(executor_.progress(), "labelling" + observer.which);
  return label_and_repair(k);
}

void Minibatch::save(Attempt& attempt) const {
  if (has_started_) attempt.training = trainer_->state();
}

void Minibatch::label_by(const std::vector<double>& centroids, Index k) {
  const Timed timed(executor_.seconds().label);
  centroids_.set(centroids.data(), k);
  label_all(k);
}

void Minibatch::read_results(bool /*with_distances*/, const LabelledRows::Visit& visit) {
  points_.rows().read_label_tiles(visit);
}

void Minibatch::train(const Attempt& attempt, Index k, const Start& start, const Observer& observer) {
  Trainer& trainer = trainer_.emplace(points_, k, passes_, start.random);
  if (!attempt.training.empty()) {
    trainer.restore(attempt.training);
  } else if (start.seeding == Seeding::trained) {
    trainer.start_from_rows();
  } else {
    seed(points_, centroids_, k, start);
    trainer.start_from(centroids_);
  }
  has_started_ = true;
  Progress::Stage stage(executor_.progress(), "training" + observer.which,
                        static_cast<double>(trainer.schedule().steps()), static_cast<double>(trainer.steps_done()),
                        Progress::Unit::iterations);
  while (!trainer.is_done()) {
    trainer.step();
    stage.add(1);
    observer.at_checkpoint();
  }
  trainer.finish(centroids_);
}

Totals Minibatch::label_and_repair(Index k) {
  label_all(k);
  require_usable_rows(points_, k, census_.labelled_rows());
  if (has_outliers(census_)) {
    auto removals = trainer_->cheapest_removals(most_outlier_moves, census_.totals.weight);
    update_exactly(k);
    for (int round = 0; round < most_outlier_rounds && serve_outliers(k, removals); ++round) update_exactly(k);
  }
  if (may_have_few_distinct_rows(census_, points_.space().columns)) {
    const auto before = centroids_.download(k);
    const auto merged = merge_distinct_rows(points_, centroids_, census_);
    if (merged.empty()) {
      label_all(k);
    } else {
      centroids_.set(merged.data(), k);
      keep_if_better(k, before);
    }
  }
  while (fill_empty_clusters(k)) census_ = take_census(points_, k);
  has_started_ = false;
  return census_.totals;
}

void Minibatch::label_all(Index k) { census_ = label_and_take_census(points_, centroids_, k); }

// Where single rows matter, a mean of fading batches is too rough, and Lloyd's iterations follow for as long as they
// pay.
void Minibatch::update_exactly(Index k) {
  const bool follow_anyway = points_.space().keeps_bounds;
  if (follow_anyway || !has_room_for_sums(k, points_.space().columns) || !has_outliers(census_)) return;
  double inertia = census_.totals.cost->nearest();
  if (std::ranges::min(census_.farthest, {}, &FarthestRow::key).cost() < least_gain / 16 * inertia) return;
  Clustering clustering(points_, centroids_);
  clustering.start(k);
  for (int update = 0; update < most_exact_updates && clustering.iterate() > 0; ++update) {
    const auto cost = clustering.total_cost();
    if (!cost || cost->nearest() > (1 - least_gain) * std::exchange(inertia, cost->nearest())) break;
  }
  label_all(k);
}

// Training may meet a few far rows too seldom to keep a centroid for them. The clusters where such rows cost most get
// the centroids that save least, if that does lower the inertia. It spends the removals that it makes.
bool Minibatch::serve_outliers(Index k, std::vector<Removal>& removals) {
  if (!has_outliers(census_)) return false;
  const double inertia = census_.totals.cost->nearest();
  std::vector<Label> freed;
  std::vector<Index> rows;
  double gain = 0;
  for (const auto& [cost, row] : costliest_outliers(points_, census_, removals.size())) {
    if (cost <= removals[freed.size()].cost) break;
    gain += cost - removals[freed.size()].cost;
    freed.push_back(removals[freed.size()].label);
    rows.push_back(row);
  }
  if (gain <= least_gain * inertia) return false;

  const auto before = centroids_.download(k);
  for (const Removal& removal : std::span(removals).first(freed.size())) {
    if (removal.heir != no_label) centroids_.merge(removal.heir, removal.label, removal.share);
  }
  removals.erase(removals.begin(), removals.begin() + std::ssize(freed));
  centroids_.move_to_rows(freed, rows);
  return keep_if_better(k, before);
}

// Labels by the present centroids, and goes back to those of the last census unless the inertia fell.
bool Minibatch::keep_if_better(Index k, const std::vector<double>& before) {
  const double inertia = census_.totals.cost->nearest();
  label_all(k);
  if (census_.totals.cost && census_.totals.cost->nearest() < inertia) return true;
  centroids_.set(before.data(), k);
  label_all(k);
  return false;
}

// Empty clusters restart at far rows. They had none, so every row need meet only them. False if none can.
bool Minibatch::fill_empty_clusters(Index k) {
  std::vector<Label> empty;
  for (Label label = 0; label < k; ++label) {
    if (census_.sizes[label] == 0) empty.push_back(label);
  }
  const auto rows = farthest_rows(census_, empty.size());
  if (rows.empty()) return false;
  empty.resize(rows.size());
  centroids_.move_to_rows(empty, rows);

  const Index count = std::ssize(rows);
  Centroids restarted(points_, sketched_space(executor_, points_.space(), count), count);
  points_.fetch(rows, restarted.data());
  const Labeller labeller(executor_, restarted, count);
  const Buffer labels = copy_to_device(executor_.lead().backend(), empty);
  points_.rows().relabel(false, Halves::take, [&](Worker& worker, const Batch& batch, Range range) {
    const Batch challengers{.rows = batch.rows,
                            .labels = worker.scratch<Label>(slot::challenger_labels, range.size()),
                            .distances = worker.scratch<double>(slot::scores, range.size())};
    labeller.label(worker, challengers);
    worker.backend().kmeans().rows().take_nearer(challengers, labels.data<Label>(), batch);
  });
  return true;
}

}  // namespace shardrun::kmeans
