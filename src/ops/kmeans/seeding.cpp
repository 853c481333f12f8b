#include "ops/kmeans/seeding.hpp"

#include "kernels/random.hpp"

namespace shardrun::kmeans {
namespace {

Centroids choose_near(Points& points, Index count, const Centroids& centroids, const Points::Priority& priority) {
  const DeviceModel model(points.team().lead().backend(), centroids, points.columns(), points.metric());
  return points.fetch(points.choose(count, model.view(), true, priority));
}

// Distances from the origin serve only to reveal the rows with missing values.
Centroids choose_any(Points& points, Index count, const Points::Priority& priority) {
  return choose_near(points, count, Centroids(points.columns()), priority);
}

Centroids first_rows(Points& points, Index k) {
  if (points.may_be_missing())
    return choose_any(points, k, [](Index row, double) { return -static_cast<double>(row); });
  std::vector<Index> rows(k);
  std::iota(rows.begin(), rows.end(), 0);
  return points.fetch(rows);
}

Centroids random_rows(Points& points, Index k, Random random) {
  return choose_any(points, k, [&](Index row, double) { return random.uniform(row); });
}

// The row with the highest weight over an exponential draw is a sample in proportion to the weights. Once there are
// 32 centroids, a pass adds a sixteenth more, so that the passes grow with the logarithm of k.
Centroids plus_plus(Points& points, Index k, Random random) {
  Centroids centroids = random_rows(points, 1, random);
  for (Index have = std::ssize(centroids) / points.columns(); have > 0 && have < k;
       have = std::ssize(centroids) / points.columns()) {
    const Random draws = random.stream(have);
    const Centroids more = choose_near(points, std::clamp<Index>(have / 16, 1, k - have), centroids,
                                       [&](Index row, double distance) { return distance / draws.exponential(row); });
    centroids.insert(centroids.end(), more.begin(), more.end());
  }
  return centroids;
}

}  // namespace

bool is_seeding_method(std::string_view name) { return name == "kmeans++" || name == "random" || name == "first"; }

Centroids seed(Points& points, std::string_view method, Index k, std::uint64_t random_seed) {
  if (method == "first") return first_rows(points, k);
  return method == "random" ? random_rows(points, k, Random(random_seed)) : plus_plus(points, k, Random(random_seed));
}

}  // namespace shardrun::kmeans
