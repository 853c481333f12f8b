// Subspace iteration. A full eigensolver would cost the cube of the columns, to find two vectors.
#include "ops/kmeans/figures/components.hpp"

#include <numeric>
#include <random>

namespace shardrun::report {
namespace {

using Vector = std::vector<double>;
using Plane = std::array<Vector, 2>;

// The iteration reaches these limits only if the third component has nearly the variance of the second. Either is then
// good enough to plot.
constexpr std::size_t most_values_visited = 200'000'000;
constexpr std::size_t least_iterations = 30;
constexpr std::size_t most_iterations = 3000;
constexpr double negligible = 1e-13;

double dot(const Vector& a, const Vector& b) { return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0); }

void add_multiple(Vector& to, double factor, const Vector& from) {
  std::ranges::transform(to, from, to.begin(), [=](double a, double b) { return a + factor * b; });
}

void scale(Vector& vector, double factor) {
  for (double& value : vector) value *= factor;
}

void orthonormalize(Plane& plane) {
  auto& [first, second] = plane;
  const double first_length = std::sqrt(dot(first, first));
  scale(first, first_length > 0 ? 1 / first_length : 0);
  // Gram-Schmidt runs twice, since the first pass leaves a rounding error.
  for (int pass = 0; pass < 2; ++pass) add_multiple(second, -dot(first, second), first);
  const double second_length = std::sqrt(dot(second, second));
  scale(second, second_length > negligible * first_length ? 1 / second_length : 0);
}

Plane times_scatter_matrix(const std::vector<Vector>& rows, const Plane& plane) {
  Plane product{Vector(plane[0].size()), Vector(plane[0].size())};
  for (const Vector& row : rows) {
    for (std::size_t i = 0; i < plane.size(); ++i) add_multiple(product[i], dot(row, plane[i]), row);
  }
  return product;
}

// Rotates the two directions within their plane, so that the first direction has the most variance.
void rotate(const std::vector<Vector>& rows, Plane& plane) {
  const Plane product = times_scatter_matrix(rows, plane);
  const double angle =
      std::atan2(2 * dot(plane[0], product[1]), dot(plane[0], product[0]) - dot(plane[1], product[1])) / 2;
  const Plane before = plane;
  for (Vector& direction : plane) scale(direction, std::cos(angle));
  add_multiple(plane[0], std::sin(angle), before[1]);
  add_multiple(plane[1], -std::sin(angle), before[0]);
}

Plane leading_plane(const std::vector<Vector>& rows) {
  const std::size_t columns = rows.front().size();
  Plane plane{Vector(columns), Vector(columns)};
  std::mt19937 random;
  for (Vector& direction : plane) std::ranges::generate(direction, [&] { return std::ldexp(random(), -31) - 1; });
  orthonormalize(plane);

  const std::size_t limit =
      std::clamp(most_values_visited / (rows.size() * columns), least_iterations, most_iterations);
  for (std::size_t i = 0; i < limit; ++i) {
    Plane next = times_scatter_matrix(rows, plane);
    orthonormalize(next);
    double left_the_plane = 0;
    for (const Vector& direction : next)
      left_the_plane +=
          dot(direction, direction) - std::pow(dot(direction, plane[0]), 2) - std::pow(dot(direction, plane[1]), 2);
    plane = std::move(next);
    if (left_the_plane < negligible) break;
  }
  rotate(rows, plane);
  return plane;
}

// Scaled to at most 1, so that no square overflows or vanishes.
std::vector<Vector> centred(const std::vector<Numbers>& rows, const Numbers& mean) {
  Number largest = std::numeric_limits<Number>::min();
  for (const Numbers& row : rows) {
    for (std::size_t i = 0; i < mean.size(); ++i) largest = std::max(largest, std::abs(row[i] - mean[i]));
  }
  std::vector<Vector> scaled;
  for (const Numbers& row : rows) {
    std::ranges::transform(row, mean, scaled.emplace_back(mean.size()).begin(), [=](Number value, Number middle) {
      return static_cast<double>((value - middle) / largest);
    });
  }
  return scaled;
}

}  // namespace

Components::Components(const std::vector<Numbers>& rows) : mean_(rows.front().size()) {
  // A running mean is exact for a constant column.
  for (std::size_t n = 0; n < rows.size(); ++n) {
    for (std::size_t i = 0; i < mean_.size(); ++i) mean_[i] += (rows[n][i] - mean_[i]) / (n + 1);
  }
  const std::vector<Vector> scaled = centred(rows, mean_);
  directions_ = leading_plane(scaled);

  double total = 0;
  for (const Vector& row : scaled) total += dot(row, row);
  const Plane product = times_scatter_matrix(scaled, directions_);
  for (std::size_t i = 0; i < shares_.size(); ++i) {
    shares_[i] = total > 0 ? dot(directions_[i], product[i]) / total : 0;
    const double heaviest = std::ranges::max(directions_[i], {}, [](double weight) { return std::abs(weight); });
    if (heaviest < 0) scale(directions_[i], -1);
  }
}

Point Components::project(const Numbers& row) const {
  Point point;
  for (std::size_t i = 0; i < mean_.size(); ++i) {
    point.x += (row[i] - mean_[i]) * directions_[0][i];
    point.y += (row[i] - mean_[i]) * directions_[1][i];
  }
  return point;
}

}  // namespace shardrun::report
