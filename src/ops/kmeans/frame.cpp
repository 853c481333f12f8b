#include "ops/kmeans/frame.hpp"

#include <numeric>

namespace shardrun::kmeans {
namespace {

double quantile(std::vector<double>& values, double fraction) {
  if (values.empty()) return 0;
  const auto chosen = values.begin() + static_cast<Index>(fraction * static_cast<double>(values.size()));
  std::ranges::nth_element(values, chosen);
  return *chosen;
}

}  // namespace

FrameChoice choose_frame(std::span<const double> sample, Index columns, double largest) {
  const Index rows = std::ssize(sample) / columns;
  FrameChoice frame{std::vector<double>(columns), std::vector<int>(columns)};
  std::vector<double> spreads(columns);
  std::vector<double> norms(rows);
  std::vector<double> values;
  for (Index column = 0; column < columns; ++column) {
    values.clear();
    for (Index row = 0; row < rows; ++row) {
      if (is_finite(sample[row * columns + column])) values.push_back(sample[row * columns + column]);
    }
    const double center = frame.center[column] = quantile(values, 0.5);
    for (double& value : values) value = std::abs(value - center);
    spreads[column] = quantile(values, 0.9);
    for (Index row = 0; row < rows; ++row) norms[row] += squared_difference(sample[row * columns + column], center);
  }

  std::vector<int> order(columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int column) { return spreads[column]; });
  for (int rank = 0; rank < columns; ++rank) frame.spread_ranks[order[rank]] = rank;

  std::erase_if(norms, [](double norm) { return norm == 0 || !is_finite(norm); });
  const double typical = norms.empty() ? largest : std::sqrt(quantile(norms, 0.75));
  if (typical > 0)
    frame.scale = std::ldexp(1.0, std::clamp(std::ilogb(Frame::typical_norm) - std::ilogb(typical), -490, 490));
  return frame;
}

}  // namespace shardrun::kmeans
