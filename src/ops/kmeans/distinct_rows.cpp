#include "ops/kmeans/distinct_rows.hpp"

#include <numeric>

namespace shardrun::kmeans {
namespace {

constexpr int most_rounds = 16;

struct Group {
  double size;
  std::span<double> mean;
  double merge_cost = infinity;  // with `partner`, or a lower bound if that has merged since
  Label partner = no_label;
};

double ward_cost(const Group& one, const Group& other) {
  std::array<double, 8> sums{};  // several, so that the additions overlap
  const std::size_t columns = one.mean.size();
  for (std::size_t first = 0; first < columns; first += sums.size()) {
    for (std::size_t i = 0; i < std::min(sums.size(), columns - first); ++i) {
      const double difference = one.mean[first + i] - other.mean[first + i];
      sums[i] += difference * difference;
    }
  }
  return one.size * other.size / (one.size + other.size) * std::accumulate(sums.begin(), sums.end(), 0.0);
}

// Among the later groups, so that each pair is one group's to find.
void find_partner(std::span<Group> groups, Label label) {
  Group& group = groups[label];
  group.merge_cost = infinity;
  for (Label other = label + 1; other < std::ssize(groups); ++other) {
    const double cost = groups[other].size > 0 ? ward_cost(group, groups[other]) : infinity;
    if (cost < group.merge_cost) std::tie(group.merge_cost, group.partner) = std::pair{cost, other};
  }
}

// Merges the cheapest pair until `k` groups have rows. A merge never makes another one cheaper.
void merge_by_ward(const World& world, Centroids& centroids, std::span<Group> groups, Index k) {
  for (Label label = 0; label < std::ssize(groups); ++label) {
    world.throw_if_stopped();
    if (groups[label].size > 0) find_partner(groups, label);
  }
  for (Index left = std::ranges::count_if(groups, [](const Group& group) { return group.size > 0; }); left > k;) {
    const auto label = static_cast<Label>(std::ranges::min_element(groups, {}, &Group::merge_cost) - groups.begin());
    Group& group = groups[label];
    if (group.merge_cost == infinity) return;
    if (const Label partner = std::exchange(group.partner, no_label); partner != no_label) {
      Group& other = groups[partner];
      const double share = other.size / (group.size + other.size);
      for (std::size_t i = 0; i < group.mean.size(); ++i) group.mean[i] += share * (other.mean[i] - group.mean[i]);
      centroids.merge(label, partner, share);
      group.size += std::exchange(other.size, 0);
      other.merge_cost = infinity;
      --left;
      for (Group& each : groups) {
        if (each.partner == label || each.partner == partner) each.partner = no_label;
      }
    }
    find_partner(groups, label);
  }
}

}  // namespace

bool may_have_few_distinct_rows(const Census& census, Index columns) {
  const Index k = std::ssize(census.sizes);
  const FarthestRow farthest = std::ranges::min(census.farthest, {}, &FarthestRow::key);
  if (k * k > (Index{1} << 30) / (columns + 16) || !census.totals.cost || !farthest.exists()) return false;
  const auto rows = static_cast<double>(census.labelled_rows());
  const double slight = std::min(farthest.cost() / 1024, census.totals.cost->nearest() / rows / 4);
  const auto is_one_row = [=](FarthestRow row) { return !row.exists() || row.cost() < slight; };
  return 2 * std::ranges::count_if(census.farthest, is_one_row) > k;
}

std::vector<double> merge_distinct_rows(Points& points, const Centroids& centroids, const Census& census) {
  Executor& executor = points.executor();
  const Index k = std::ssize(census.sizes);
  const Index columns = points.space().columns;
  Centroids distinct(points, sketched_space(executor, points.space(), 2 * k), 2 * k);
  distinct.set(centroids.data(), k);

  // Each centroid moves onto one of its rows. Then rows that are still off a centroid get one of their own.
  std::vector<Label> labels;
  std::vector<Index> rows;
  for (Label label = 0; label < k; ++label) {
    if (!census.farthest[label].exists()) continue;
    labels.push_back(label);
    rows.push_back(census.farthest[label].row());
  }
  Index count = k;
  std::vector<Index> sizes;
  for (int round = 0; !rows.empty(); ++round) {
    if (count > 2 * k || round == most_rounds) return {};
    distinct.move_to_rows(labels, rows);
    Census found = label_and_take_census(points, distinct, count);
    rows = farthest_rows(found, count);
    sizes = std::move(found.sizes);
    labels.resize(rows.size());
    std::iota(labels.begin(), labels.end(), static_cast<Label>(count));
    count += std::ssize(rows);
  }

  auto placed = copy_to_host(executor.lead().backend(), distinct.model().placed, count * columns);
  std::vector<Group> groups(count);
  for (Index i = 0; i < count; ++i)
    groups[i] = {static_cast<double>(sizes[i]), std::span(placed).subspan(i * columns, columns)};
  merge_by_ward(points.executor().world(), distinct, groups, k);
  const auto all = distinct.download(count);
  std::vector<double> merged;
  for (Index i = 0; i < count; ++i) {
    if (groups[i].size > 0) merged.insert(merged.end(), all.begin() + i * columns, all.begin() + (i + 1) * columns);
  }
  return std::ssize(merged) == k * columns ? merged : std::vector<double>{};
}

}  // namespace shardrun::kmeans
