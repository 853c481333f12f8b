#include "ops/kmeans/seeding.hpp"

#include <set>

#include "ops/kmeans/clustering.hpp"

namespace shardrun::kmeans {
namespace {

std::vector<Index> choose_usable_rows(Points& points, Index count, Score kind, Random random) {
  Centroids origin(points, points.space(), 1);
  points.executor().lead().backend().fill(origin.data(), 0, 8 * points.space().columns);
  Clustering clustering(points, origin);
  clustering.start(1, false);  // labels reveal the rows with missing values
  return clustering.choose(count, kind, random);
}

std::vector<Index> first_rows(Points& points, Index count) {
  if (!points.is_uniform()) return choose_usable_rows(points, count, Score::earliest, Random(0));
  std::vector<Index> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::vector<Index> random_rows(Points& points, Index count, Random random) {
  if (!points.is_uniform()) return choose_usable_rows(points, count, Score::chance, random);
  std::set<Index> rows;  // by Floyd's method
  for (Index last = points.count() - count; last < points.count(); ++last) {
    if (!rows.insert(static_cast<Index>(random.below(last, last + 1))).second) rows.insert(last);
  }
  return {rows.begin(), rows.end()};
}

}  // namespace

void require_usable_rows(const Points& points, Index k, Index rows) {
  if (k > rows) throw bad_input("-k {} is more than the {} usable rows of {}", k, rows, points.input().name());
}

void seed(Points& points, Centroids& centroids, Index k, const Start& start) {
  if (start.seeding == Seeding::given) {
    centroids.set(start.given.data(), k);
    return points.normalize(points.executor().lead(), centroids.data(), k);
  }
  const auto rows = start.seeding == Seeding::first ? first_rows(points, k) : random_rows(points, k, start.random);
  require_usable_rows(points, k, std::ssize(rows));
  points.fetch(rows, centroids.data());
}

}  // namespace shardrun::kmeans
