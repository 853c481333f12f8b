#include "ops/kmeans/census.hpp"

#include "ops/kmeans/labeller.hpp"
#include "ops/kmeans/score_sum.hpp"

namespace shardrun::kmeans {
namespace {

std::optional<Binary> sum_of(Points& points, Score kind, const LabelledRows::Visit& also) {
  ScoreSum sum(points.executor());
  points.rows().read_labels([&](Worker& worker, const Batch& batch, Range rows) {
    auto* scores = worker.scratch<double>(slot::scores, rows.size());
    worker.backend().kmeans().score(batch, rows.begin, kind, Random(0), scores);
    sum.add(worker, scores, rows);
    also(worker, batch, rows);
  });
  return sum.total();
}

// Words for each cluster that start at zero. A GPU's workers share several copies, and each CPU thread has its own.
class ClusterWords {
 public:
  ClusterWords(Executor& executor, Index k, int slot)
      : executor_(executor),
        k_(k),
        copies_(executor.on_gpu() ? static_cast<int>(std::bit_floor<std::uint64_t>(ceil_div(1 << 14, k))) : 1),
        count_(k * (executor.on_gpu() ? copies_ : std::ssize(executor.workers()))),
        words_(executor.lead().scratch<std::int64_t>(slot, count_)) {
    executor.lead().backend().fill(words_, 0, 8 * count_);
  }

  ClusterTally of(const Worker& worker) const {
    return {words_ + (executor_.on_gpu() ? 0 : k_ * static_cast<Index>(worker.number())), copies_};
  }

  // Over the copies and the ranks. A collective call.
  std::vector<std::int64_t> combined(Combine how) const {
    std::vector<std::int64_t> totals(k_);
    Index at = 0;
    for (const std::int64_t word : executor_.lead().download(words_, count_)) {
      std::int64_t& total = totals[at++ / copies_ % k_];
      total = how == Combine::sum ? total + word : std::min(total, word);
    }
    executor_.world().combine(totals, how, Cargo::payload);
    return totals;
  }

 private:
  Executor& executor_;
  Index k_;
  int copies_;
  Index count_;
  std::int64_t* words_;
};

double least_outlier_cost(const Census& census) {
  return 32 * census.totals.cost->nearest() / static_cast<double>(census.labelled_rows());
}

// The `count` labels of the least keys, in order, among those whose key is negative.
template <class Key>
std::vector<Label> least_negative(const std::vector<Key>& keys, std::size_t count, auto key_of) {
  std::vector<Label> labels;
  for (Label label = 0; count > 0 && label < std::ssize(keys); ++label) {
    if (key_of(keys[label]) < 0) labels.push_back(label);
  }
  const auto last = labels.begin() + static_cast<Index>(std::min(count, labels.size()));
  std::ranges::partial_sort(labels, last, {}, [&](Label label) { return std::pair{key_of(keys[label]), label}; });
  labels.erase(last, labels.end());
  return labels;
}

}  // namespace

Census take_census(Points& points, Index k) {
  const ClusterWords sizes(points.executor(), k, slot::sizes);
  const ClusterWords farthest(points.executor(), k, slot::farthest);
  const auto cost = sum_of(points, Score::cost, [&](Worker& worker, const Batch& batch, Range rows) {
    worker.backend().kmeans().rows().tally(batch, rows.begin, sizes.of(worker), farthest.of(worker));
  });
  Census census{.sizes = sizes.combined(Combine::sum), .totals = {cost}};
  for (const std::int64_t key : farthest.combined(Combine::min)) census.farthest.push_back({key});
  census.totals.weight = points.is_weighted() ? sum_of(points, Score::weight, [](auto&&...) {})->nearest()
                                              : static_cast<double>(census.labelled_rows());
  return census;
}

Census label_and_take_census(Points& points, Centroids& centroids, Index k) {
  const Labeller labeller(points.executor(), centroids, k);
  points.rows().relabel(true, Halves::take,
                        [&](Worker& worker, const Batch& batch, Range) { labeller.label(worker, batch); });
  return take_census(points, k);
}

std::vector<Index> farthest_rows(const Census& census, std::size_t count) {
  std::vector<Index> rows;
  for (const Label label : least_negative(census.farthest, count, std::mem_fn(&FarthestRow::key)))
    rows.push_back(census.farthest[label].row());
  return rows;
}

bool has_outliers(const Census& census) {
  const FarthestRow farthest = std::ranges::min(census.farthest, {}, &FarthestRow::key);
  return census.totals.cost && farthest.exists() && farthest.cost() > least_outlier_cost(census);
}

std::vector<Outliers> costliest_outliers(Points& points, const Census& census, std::size_t count) {
  // Costs in whole units add up in any order.
  const double unit = std::max(census.totals.cost->nearest() * 0x1p-40, std::numeric_limits<double>::min());
  const double least = least_outlier_cost(census);
  const ClusterWords units(points.executor(), std::ssize(census.sizes), slot::sizes);
  points.rows().read_labels([&](Worker& worker, const Batch& batch, Range) {
    worker.backend().kmeans().rows().tally_costs(batch, least, unit, units.of(worker));
  });
  const auto totals = units.combined(Combine::sum);
  std::vector<Outliers> outliers;
  for (const Label label : least_negative(totals, count, std::negate()))
    outliers.push_back({static_cast<double>(totals[label]) * unit, census.farthest[label].row()});
  return outliers;
}

}  // namespace shardrun::kmeans
