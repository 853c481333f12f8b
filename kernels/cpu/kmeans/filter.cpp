#include "kernels/cpu/kmeans/filter.hpp"

#include <numeric>
#include <vector>

#include "kernels/cpu/kmeans/distances.hpp"
#include "kernels/cpu/kmeans/error_bound.hpp"
#include "kernels/cpu/kmeans/vectors.hpp"

namespace shardrun::cpu {
namespace {

constexpr Index header_bytes = round_up(sizeof(Filter::Header), 64);

void measure_drifts(const Model& model, const Filter& filter, Labels labels) {
  const Index columns = model.space.columns;
  Model between = model;
  between.space.metric = {};
  std::vector<Pairing> pairs;
  for (Label label = labels.first; label < labels.first + labels.count; ++label) {
    filter.drifts[label] = 0;
    if (std::memcmp(filter.previous + label * columns, model.placed + label * columns, 8 * columns) != 0)
      pairs.push_back({label, label});
  }
  std::vector<double> distances(pairs.size());
  exact_distances({filter.previous, Type::f64, model.k, columns}, between, pairs, distances.data());
  const ErrorBound bound(model.space);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const Label label = pairs[i].label;
    filter.drifts[label] = bound.root_above(distances[i]);
    std::copy_n(model.placed + label * columns, columns, filter.previous + label * columns);
  }
}

// Returns the squared norm of the rounded centroid.
double write_factors(const double* centroid, const Frame frame, Index columns, float* factors) {
  constexpr int lanes = 8;
  double norms[lanes]{};
  for_each_piece<lanes>(columns, [&](auto width, Index first) {
    for (int i = 0; i < width; ++i) {
      const auto value = static_cast<float>(frame.apply(centroid[first + i], first + i));
      factors[first + i] = -2 * value;
      norms[i] += double{value} * value;
    }
  });
  return std::reduce(norms, norms + lanes);
}

// A tier costs its scores now, and the share of a full scan that the slack it spends brings nearer.
void price_tiers(std::array<Tier, tier_count>& tiers, Index columns) {
  const auto cost = [&](const Tier& tier) {
    return static_cast<float>(tier.scored == 0 ? 0 : visit_cost(columns) + tier.scored);
  };
  for (auto tier = tiers.begin(); tier != tiers.end(); ++tier) {
    tier->least_slack = tier->scored == tiers.back().scored ? unbounded : tier->drift;
    for (auto later = tier + 1; later != tiers.end(); ++later) {
      if (later->scored == tier->scored) continue;
      const float even = cost(tiers.back()) * (tier->drift - later->drift) / (cost(*later) - cost(*tier));
      tier->least_slack = std::max(tier->least_slack, even);
    }
  }
}

}  // namespace

Filter::Filter(const Model& model)
    : header(static_cast<Header*>(model.filter)),
      previous(static_cast<double*>(model.filter) + header_bytes / 8),
      factors(reinterpret_cast<float*>(previous + model.k * model.space.columns)),
      norms(factors + model.k * model.space.columns),
      biases(norms + model.k),
      drifts(biases + model.k),
      by_drift(reinterpret_cast<Label*>(drifts + model.k)) {}

Index Filter::bytes(Index columns, Index k) { return header_bytes + k * (12 * columns + 16); }

void pack_filter(const Model& model, Labels labels) {
  const Filter filter(model);
  const ErrorBound bound(model.space);
  const Index columns = model.space.columns;
  if (model.space.sketch_row_bytes > 0) measure_drifts(model, filter, labels);
  with_simd([&](auto) {
    for (Label label = labels.first; label < labels.first + labels.count; ++label) {
      float* factors = filter.factors + label * columns;
      const double norm = write_factors(model.placed + label * columns, model.space.frame, columns, factors);
      const bool near = norm <= bound.far_centroid;
      // A far centroid gets one score for all rows, below its distance from any that is not far.
      if (!near) std::fill_n(factors, columns, 0);
      filter.norms[label] = near ? static_cast<float>(norm) : unbounded;
      filter.biases[label] = near ? static_cast<float>(norm - norm * bound.relative) : bound.far_centroid / 4;
    }
  });
}

void seal_filter(const Model& model, bool fresh) {
  const Filter filter(model);
  filter.header->fresh = fresh;
  if (fresh || model.space.sketch_row_bytes == 0) return;
  const std::span order(filter.by_drift, model.k);
  std::iota(order.begin(), order.end(), 0);
  const auto still = std::ranges::partition(order, [&](Label label) { return filter.drifts[label] > 0; }).begin();
  std::ranges::sort(order.begin(), still, std::greater(), [&](Label label) { return filter.drifts[label]; });

  const Index moved = still - order.begin();
  const std::array<Index, tier_count> scored{0,         moved / 32, moved / 16, moved / 8,
                                             moved / 4, moved / 2,  moved,      model.k};
  std::ranges::transform(scored, filter.header->tiers.begin(), [&](Index count) {
    return Tier{static_cast<int>(count), count < model.k ? filter.drifts[order[count]] : 0};
  });
  price_tiers(filter.header->tiers, model.space.columns);
}

}  // namespace shardrun::cpu
