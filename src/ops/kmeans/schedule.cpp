#include "ops/kmeans/schedule.hpp"

#include <numeric>
#include <utility>

#include "kernels/kmeans/search.hpp"

namespace shardrun::kmeans {
namespace {

// Up to here, meeting every centroid costs a GPU little more than finding the nearest cells, and misses none.
constexpr Index most_without_probes = 5000;

constexpr double least_rows_a_cluster = 1500;

double passes_for(double rows_a_cluster, Index rows, Index columns, Index k) {
  const double for_large = std::min(5.0, rows_a_cluster * static_cast<double>(k) / static_cast<double>(rows));
  // Small data gets what takes a moment anyway.
  const double work = static_cast<double>(rows) * static_cast<double>(k + 64) * static_cast<double>(columns + 16);
  return std::max(for_large, std::min(20.0, 5e8 / work));
}

// A few large clusters settle slowly, and each takes many rows to place within a part in a thousand of the inertia.
double usual_passes(Index rows, Index columns, Index k) {
  return passes_for(std::max(320'000 / std::sqrt(static_cast<double>(k)), least_rows_a_cluster), rows, columns, k);
}

Index usual_batch_rows(double visits, Index columns, Index k) {
  // A step should give a cluster about 24 rows. Cells take more steps to follow their centroids. In very few dimensions
  // a centroid can only push its neighbours, so an even spread takes many.
  const double steps = std::clamp(visits / static_cast<double>(k) / 24, k <= most_without_probes ? 100.0 : 120.0,
                                  columns <= 4 ? 540.0 : 180.0);
  // A batch is held whole, so it is kept to a few megabytes or in proportion to the model.
  const Index largest = std::max({std::min(32 * k, Index{1} << 20), 2 * k, (Index{1} << 23) / (columns + 16)});
  return static_cast<Index>(std::clamp(visits / steps, static_cast<double>(2 * k), static_cast<double>(largest)));
}

// Near the golden section, so that a stratum's blocks are visited evenly however the rows are sorted.
Index stride_for(Index per_pass) {
  Index stride = per_pass * 618 / 1000;
  while (std::gcd(stride, per_pass) != 1) ++stride;
  return stride;
}

}  // namespace

double seeding_passes(Index rows, Index columns, Index k) { return passes_for(least_rows_a_cluster, rows, columns, k); }

Schedule::Schedule(Index rows, Index columns, Index k, std::optional<double> passes, Random random) : k_(k) {
  const double wanted = passes.value_or(usual_passes(rows, columns, k));
  const Index batch_rows = usual_batch_rows(wanted * static_cast<double>(rows), columns, k);
  const Index per_pass = ceil_div(rows, batch_rows);
  batching_ = {.rows = rows,
               .block_rows = std::clamp<Index>(batch_rows / k / 8, 1, ceil_div(8192, columns)),
               .per_pass = per_pass,
               .stride = stride_for(per_pass),
               .random = random};
  steps_ = std::max<Index>(std::llround(wanted * static_cast<double>(per_pass)), 1);
  if (steps_ >= 3 * per_pass) balance_last_pass();
}

// The more rows a cluster gets in a batch, the more of the past it can do without.
double Schedule::fading_memory(Index step) const {
  const auto steps = static_cast<double>(steps_);
  const double rows_a_cluster = static_cast<double>(batching_.slots()) / static_cast<double>(k_);
  const double first = std::min(std::max(rows_a_cluster / (rows_a_cluster + 6), 32 / steps), 0.9);
  const double last = std::min(3.5 / steps, first);
  const double left = 1 - progress(step);
  return 1 - (last + (first - last) * (left * left * (3 - 2 * left)));
}

// A mean is most certain if all rows count alike. So in the last pass nothing fades, and each batch gets the weight
// that brings what is left of its earlier visits up to one level.
void Schedule::balance_last_pass() {
  const Index per_pass = batching_.per_pass;
  const Index first = steps_ - per_pass;
  std::vector<double> left_over(per_pass);
  double weight = 1;
  for (Index step = first - 1; step >= 0 && weight > 0x1p-20; --step) {
    left_over[(step + per_pass - first % per_pass) % per_pass] += weight;
    weight *= fading_memory(step);
  }
  const double level = std::ranges::max(left_over) + 0.875;
  double before = 1;
  for (const double old : left_over)
    last_memories_.push_back(static_cast<float>(std::exchange(before, level - old) / (level - old)));
}

float Schedule::memory(Index step) const {
  const Index in_last_pass = step - (steps_ - std::ssize(last_memories_));
  return in_last_pass >= 0 ? last_memories_[in_last_pass] : static_cast<float>(fading_memory(step));
}

bool Schedule::reviews(Index step) const {
  const Index period = std::max<Index>(steps_ / (probes() > 0 ? 30 : 25), 4);
  return (step + 1) % period == 0 && step + 1 < steps_;
}

bool Schedule::relocates(Index step) const { return progress(step) < 0.8; }

int Schedule::probes() const {
  if (k_ <= most_without_probes) return 0;
  return std::clamp(static_cast<int>(std::sqrt(static_cast<double>(k_)) / 8), 16, int{most_probes});
}

}  // namespace shardrun::kmeans
