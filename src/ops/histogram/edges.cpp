#include "ops/histogram/edges.hpp"

#include <functional>

#include "core/error.hpp"

namespace shardrun::histogram {
namespace {

// With the roundings of numpy.linspace.
std::vector<double> evenly_spaced(Interval interval, Index bins) {
  const double step = (interval.high - interval.low) / static_cast<double>(bins);
  std::vector<double> edges(bins + 1, interval.high);
  for (Index i = 0; i < bins; ++i) edges[i] = static_cast<double>(i) * step + interval.low;
  return edges;
}

// C libraries differ in the last bit of their logarithms and powers, so these are rounded from wider ones.
double exponent_of(double value) { return static_cast<double>(std::log10(static_cast<long double>(value))); }
double power_of(double exponent) { return static_cast<double>(std::pow(10.0L, static_cast<long double>(exponent))); }

}  // namespace

std::vector<double> edges_of(std::optional<Interval> interval, Index bins, bool is_logarithmic) {
  Interval spaced{0, 1};
  if (interval) spaced = is_logarithmic ? Interval{exponent_of(interval->low), exponent_of(interval->high)} : *interval;
  const bool is_widened = !interval || interval->low == interval->high;
  if (interval && is_widened) spaced = {spaced.low - 0.5, spaced.high + 0.5};
  std::vector<double> edges = evenly_spaced(spaced, bins);
  if (is_logarithmic) {
    std::ranges::transform(edges, edges.begin(), power_of);
    if (!is_widened) std::tie(edges.front(), edges.back()) = std::pair{interval->low, interval->high};
  }
  const auto [low, high] = interval.value_or(spaced);
  if (!std::ranges::all_of(edges, is_finite<double>))
    throw bad_input("the range from {} to {} is too wide for float64; give a narrower --range", low, high);
  if (std::ranges::adjacent_find(edges, std::greater_equal()) != edges.end()) {
    throw bad_input("float64 cannot divide the range from {} to {} into {} bins; give fewer --bins or a wider --range",
                    low, high, bins);
  }
  return edges;
}

}  // namespace shardrun::histogram
