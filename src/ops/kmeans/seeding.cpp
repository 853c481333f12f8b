// The default seeding works on a weighted sample. It draws twice too many centroids as k-means++ would, lets them
// settle, and merges the surplus away. It then repeats that with a smaller surplus for as long as it helps, which moves
// centroids from where there are too many to where there are too few.
#include "ops/kmeans/seeding.hpp"

#include <mutex>
#include <set>

#include "ops/kmeans/merging.hpp"

namespace shardrun::kmeans {
namespace {

constexpr int settling_iterations = 2;
constexpr int most_attempts = 12;
constexpr int most_rounds = 8;
constexpr int most_failed_rounds = 2;
constexpr double least_gain = 1e-3;

void start_at_origin(Clustering& clustering, bool with_sums) {
  clustering.points().team().lead().backend().fill(clustering.centroids(), 0, 8 * clustering.points().space().columns);
  clustering.start(1, with_sums);
}

std::vector<Index> choose_complete_rows(Clustering& clustering, Index count, Score kind, Random random) {
  start_at_origin(clustering, false);  // labels reveal the rows with missing values
  return clustering.choose(count, kind, random);
}

std::vector<Index> first_rows(Clustering& clustering, Index count) {
  if (!clustering.points().is_uniform()) return choose_complete_rows(clustering, count, Score::earliest, Random(0));
  std::vector<Index> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::vector<Index> random_rows(Clustering& clustering, Index count, Random random) {
  if (!clustering.points().is_uniform()) return choose_complete_rows(clustering, count, Score::chance, random);
  std::set<Index> rows;  // by Floyd's method
  for (Index last = clustering.points().count() - count; last < clustering.points().count(); ++last) {
    if (!rows.insert(static_cast<Index>(random.below(last, last + 1))).second) rows.insert(last);
  }
  return {rows.begin(), rows.end()};
}

// Puts the rows after the first `kept` centroids, and returns how many centroids that makes.
Index take_rows(Clustering& clustering, Index kept, const std::vector<Index>& rows) {
  clustering.points().fetch(rows, clustering.centroids() + kept * clustering.points().space().columns);
  return kept + std::ssize(rows);
}

double cost_of(Clustering& clustering) {
  const auto cost = clustering.total_cost();
  return cost ? cost->nearest() : infinity;
}

// One random row from each of `size` equal stretches.
std::vector<Drawn> even_sample(Points& points, Index size, Random random) {
  std::vector<Drawn> sample;
  for (Index i = 0; i < size; ++i) {
    const Index stretch = points.count() / size;
    const Index row = i * stretch + static_cast<Index>(random.below(i, stretch));
    if (points.rows().source().range.contains(row)) sample.push_back({row, 1});
  }
  return sample;
}

// Adds `more` centroids at rows drawn in proportion to their cost, and returns how many there are then. If too few rows
// can be drawn, they repeat, as they would in further passes.
Index grow(Clustering& clustering, Index more, Random random) {
  std::vector<Index> rows = clustering.choose(more, Score::chance_by_cost, random);
  if (!rows.empty()) rows.resize(more, Index{rows.front()});
  return take_rows(clustering, clustering.k(), rows);
}

// k-means++ that draws several centroids a pass. False if no row can be one.
bool spread(Clustering& clustering, Index k, Index passes, Random random) {
  const Index step = ceil_div(k, passes);
  Index count = take_rows(clustering, 0, random_rows(clustering, step, random));
  while (count > 0 && count < k) {
    clustering.start(count, false);
    count = grow(clustering, std::min(step, k - count), random.stream(count));
  }
  return count > 0;
}

// A third of the sample goes by cost, under the centroids that labelled the rows, so that small far clusters are in it.
std::vector<Drawn> draw_sample(Clustering& rough, Index size, Random random) {
  Points& points = rough.points();
  const double third = static_cast<double>(size) / 3;
  const double total_weight = points.is_uniform() ? static_cast<double>(points.count()) : rough.total_weight();
  const double by_cost = third / cost_of(rough);
  const Odds odds{third / total_weight, is_finite(by_cost) ? by_cost : 0, third / static_cast<double>(points.count())};
  std::vector<Drawn> sample;
  std::mutex mutex;
  points.rows().read([&](Worker& worker, const Batch& batch, Range rows) {
    const Index capacity = std::min(rows.size(), 2 * size);
    auto* count = worker.scratch<std::int64_t>(slot::model, 1);
    auto* drawn = worker.scratch<Drawn>(slot::drawn, capacity);
    worker.backend().fill(count, 0, 8);
    worker.backend().kmeans().draw(batch, rows.begin, rough.distances(worker, batch), odds, random, drawn, capacity,
                                   count);
    const auto found = worker.download(drawn, std::min(capacity, worker.download(count, 1).front()));
    const std::scoped_lock held(mutex);
    sample.insert(sample.end(), found.begin(), found.end());
  });
  std::ranges::sort(sample, {}, &Drawn::row);
  // Weights of few bits keep the sums narrow.
  for (Drawn& drawn : sample) drawn.weight = std::max(std::round(drawn.weight / total_weight * 0x1p40), 1.0) * 0x1p-40;
  return sample;
}

class Search {
 public:
  // `budget` is in meetings of a row and a centroid.
  Search(Points& points, Index k, Random random, double budget)
      : clustering_(points, seeding_capacity(k)), k_(k), random_(random), budget_(budget) {}

  // Writes the best centroids found to `best`. False if no row can be one.
  bool run(Clustering& best) {
    // Tiny data has many optima of nearly one cost, and trying again takes a few milliseconds.
    const Points& points = clustering_.points();
    const Index attempts = std::clamp<Index>(
        1'000'000 / k_ / (points.space().columns + 8) / std::max<Index>(points.count(), 1), 1, most_attempts);
    for (Index number = 0; number < attempts && least_ != 0; ++number) {
      if (!attempt(best, random_.stream(number))) return false;
    }
    return true;
  }

 private:
  bool attempt(Clustering& best, Random random) {
    const auto offer = [&](double cost) {
      if (!least_ || cost < *least_) best.set(clustering_.centroids(), k_);
      least_ = std::min(least_.value_or(cost), cost);
      return cost;
    };
    const Index surplus = clustering_.points().count() >= 4 * k_ && affords(k_) ? k_ : 0;
    if (!spread(clustering_, k_ + surplus, surplus > 0 ? 4 : 8, random)) return false;
    double least = offer(shrink(k_ + surplus));

    const Index more = ceil_div(k_, 3);
    for (int round = 1, failed = 0;
         surplus > 0 && round < most_rounds && failed < most_failed_rounds && least > 0 && affords(more); ++round) {
      const double cost = offer(shrink(grow(clustering_, more, random.stream(-round))));
      failed = cost < least * (1 - least_gain) ? 0 : failed + 1;
      least = std::min(least, cost);
    }
    return true;
  }

  // Takes a round's cost from the budget, if it is there. Merging is in float64, and so is dearer.
  bool affords(Index surplus) {
    const auto centroids = static_cast<double>(k_ + surplus);
    budget_ -= centroids * (8 * static_cast<double>(clustering_.points().count()) + 400 * centroids);
    return budget_ >= 0;
  }

  void settle(Index count) {
    clustering_.start(count);
    for (int i = 0; i < settling_iterations && clustering_.iterate() > 0;) ++i;
  }

  // Comes down to k centroids, and returns their cost.
  double shrink(Index count) {
    if (count > k_) {
      settle(count);
      merge_down(clustering_, k_);
    }
    settle(k_);
    return cost_of(clustering_);
  }

  Clustering clustering_;
  Index k_;
  Random random_;
  double budget_;
  std::optional<double> least_;  // the cost of the best centroids so far
};

// Labels all the rows by centroids that miss no large cluster.
void label_roughly(Clustering& clustering, Index k, Index size, Random random) {
  Points& points = clustering.points();
  Points sample(points, even_sample(points, size, random.stream(0)));
  Clustering rough(sample, k);
  if (!spread(rough, k, 8, random.stream(1))) return start_at_origin(clustering, true);
  clustering.set(rough.centroids(), k);
  clustering.start(k, !points.is_uniform());
}

Index plus_plus(Clustering& clustering, Index k, Random random) {
  Points& points = clustering.points();
  if (k == 1) return take_rows(clustering, 0, random_rows(clustering, 1, random));
  // Twelve iterations over all the rows, and for small data what takes a moment anyway.
  const double budget = 12 * static_cast<double>(points.count()) * static_cast<double>(k) +
                        2e10 / static_cast<double>(points.space().columns + 8);
  const Index size = sample_size(points.count(), k);
  if (size == 0) return Search(points, k, random, budget).run(clustering) ? k : 0;

  label_roughly(clustering, k, size / 4, random.stream(0));
  Points sample(points, draw_sample(clustering, size, random.stream(1)));
  return Search(sample, k, random.stream(2), budget).run(clustering) ? k : 0;
}

}  // namespace

Seeding seeding_named(std::string_view init) {
  constexpr std::array<std::string_view, 3> names{"kmeans++", "random", "first"};
  return static_cast<Seeding>(std::ranges::find(names, init) - names.begin());
}

Index sample_size(Index rows, Index k) {
  const Index size = std::max<Index>(std::clamp(rows / 16, 16 * k, 128 * k), 1 << 14);
  return 2 * size < rows ? size : 0;
}

Index seed(Clustering& clustering, Seeding method, Index k, Random random) {
  if (method == Seeding::plus_plus) return plus_plus(clustering, k, random);
  return take_rows(clustering, 0,
                   method == Seeding::first ? first_rows(clustering, k) : random_rows(clustering, k, random));
}

}  // namespace shardrun::kmeans
