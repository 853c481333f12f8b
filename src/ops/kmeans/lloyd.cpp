// Lloyd's iterations over all the rows, from rows of the data, from given centroids, or from a mini-batch training.
#include "ops/kmeans/clustering.hpp"
#include "ops/kmeans/minibatch.hpp"

namespace shardrun::kmeans {
namespace {

class Lloyd final : public Method {
 public:
  Lloyd(Points& points, Centroids& centroids, const KmeansOptions& options)
      : points_(points),
        executor_(points.executor()),
        options_(options),
        centroids_(centroids),
        clustering_(points, centroids_) {}

  Totals run(Attempt& attempt, Index k, const Start& start, const Observer& observer) override {
    Fit& fit = attempt.fit;
    has_settled_ = false;
    if (fit.k == 0) {
      const Progress::Stage stage(executor_.progress(), "seeding" + observer.which);
      const Timed timed(executor_.seconds().seed);
      start.seeding == Seeding::trained ? seed_by_training(k, start.random) : seed(points_, centroids_, k, start);
      fit.k = k;
    } else {
      centroids_.set(fit.centroids.data(), k);
    }
    const Timed timed(executor_.seconds().iterate);
    Progress::Stage stage(executor_.progress(), "fitting" + observer.which,
                          static_cast<double>(options_.max_iterations), static_cast<double>(fit.moved.size()),
                          Progress::Unit::iterations);
    settle(k, observer);
    clustering_.start(k);
    require_usable_rows(points_, k, clustering_.labelled_rows());
    if (clustering_.total_weight() == 0) return {};

    const double few = options_.tolerance * static_cast<double>(clustering_.labelled_rows());
    while (!fit.converged && std::ssize(fit.moved) < options_.max_iterations) {
      const double began = now();
      const Index moved = clustering_.iterate();
      fit.converged = static_cast<double>(moved) <= few && !can_fill_a_cluster();
      fit.moved.push_back(moved);
      settle(k, observer);
      stage.add(1);
      if (!fit.converged && fit.moved.size() >= 3 &&  // the first ones are slower than the rest
          executor_.gpu_would_win(iterations_to_come(fit, few) * (now() - began) + observer.seconds_of_later_fits()))
        throw MoveToGpu();
    }
    return {clustering_.total_cost(), clustering_.total_weight()};
  }

  void save(Attempt& attempt) const override {
    if (!has_settled_ || attempt.fit.k == 0) return;
    attempt.fit.centroids =
        copy_to_host(executor_.lead().backend(), settled_.data<double>(), attempt.fit.k * points_.space().columns);
  }

  void label_by(const std::vector<double>& centroids, Index k) override {
    centroids_.set(centroids.data(), k);
    clustering_.start(k);
  }

  std::span<const Index> sizes() const override { return clustering_.sizes(); }

  void read_results(bool with_distances, const LabelledRows::Visit& visit) override {
    if (!with_distances) return points_.rows().read_label_tiles(visit);
    points_.rows().read_tiles([&](Worker& worker, const Batch& batch, Range rows) {
      visit(worker, clustering_.with_distances(worker, batch), rows);
    });
  }

 private:
  // Tiny data has many optima of nearly one cost, and trying again takes a few milliseconds.
  void seed_by_training(Index k, Random random) {
    const Index attempts = std::clamp<Index>(1'000'000 / k / (points_.space().columns + 8) / points_.count(), 1, 12);
    Minibatch minibatch(points_, centroids_, seeding_passes(points_.count(), points_.space().columns, k));
    std::vector<double> best;
    double least = infinity;
    for (Index attempt = 0; attempt < attempts && least > 0; ++attempt) {
      minibatch.train({}, k, {.random = random.stream(attempt)}, {});
      const auto cost = minibatch.label_and_repair(k).cost;
      if (attempts == 1 || !cost) return;
      if (cost->nearest() >= least) continue;
      best = centroids_.download(k);
      least = cost->nearest();
    }
    centroids_.set(best.data(), std::ssize(best) / points_.space().columns);
  }

  // An empty cluster restarts at the farthest row, which helps unless only rounding keeps rows off their centroids.
  bool can_fill_a_cluster() {
    if (clustering_.empty_clusters().empty()) return false;
    const auto cost = clustering_.total_cost();
    const Model& model = centroids_.model();
    const auto placed = copy_to_host(executor_.lead().backend(), model.placed, model.k * model.space.columns);
    const double rounding =
        0x1p-50 * std::abs(std::ranges::max(placed, {}, [](double value) { return std::abs(value); }));
    return !cost || cost->nearest() >
                        rounding * rounding * static_cast<double>(model.space.columns) * clustering_.total_weight();
  }

  // A guess. The labels that change fall off about as a power of the iteration.
  double iterations_to_come(const Fit& fit, double few) const {
    const auto done = static_cast<double>(fit.moved.size());
    return std::min(done * std::sqrt(static_cast<double>(fit.moved.back()) / std::max(few, 1.0)),
                    static_cast<double>(options_.max_iterations)) -
           done;
  }

  // A signal can come in the middle of an iteration, when the clustering's own centroids have already moved on.
  void settle(Index k, const Observer& observer) {
    if (!executor_.world().is_root()) return;
    Backend& backend = executor_.lead().backend();
    const Index centroid_bytes = 8 * points_.space().columns;
    if (settled_.bytes() == 0) settled_ = backend.allocate(centroids_.capacity() * centroid_bytes);
    backend.copy(settled_.data(), centroids_.data(), k * centroid_bytes);
    has_settled_ = true;
    observer.at_checkpoint();
  }

  Points& points_;
  Executor& executor_;
  const KmeansOptions& options_;
  Centroids& centroids_;
  Clustering clustering_;
  Buffer settled_;  // on the root: the centroids that belong to the attempt
  bool has_settled_ = false;
};

}  // namespace

Footprint lloyd_footprint(Executor& executor, const Input& input, const KmeansOptions& options) {
  const Index k = options.ks.back();
  const Space space = sketched_space(executor, {.columns = input.columns(), .keeps_bounds = true}, k);
  Footprint footprint = seeding_named(options.init) == Seeding::trained
                            ? Minibatch::footprint(executor, input, k, seeding_passes(input.rows(), input.columns(), k))
                            : Footprint{};
  footprint.rows.sketch_row_bytes = space.sketch_row_bytes;
  footprint.rows.iterates = true;
  // With the settled centroids, and rows that empty clusters restart at.
  footprint.model_bytes += Centroids::bytes(executor, space, k) + 16 * k * input.columns();
  footprint.bytes_per_limb = Clustering::bytes_per_limb(k, input.columns());
  return footprint;
}

std::unique_ptr<Method> make_lloyd(Points& points, Centroids& centroids, const KmeansOptions& options) {
  return std::make_unique<Lloyd>(points, centroids, options);
}

}  // namespace shardrun::kmeans
