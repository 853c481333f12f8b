#include "ops/kmeans/relocation.hpp"

#include <future>
#include <numeric>
#include <utility>

namespace shardrun::kmeans {
namespace {

// Half the difference between the two points along a cluster's axis that have its rows' variance and skew.
double half_skew(const ClusterMoments& moments) { return 0.5 * moments.offset_cubes / moments.offset_squares; }

// What splitting a cluster across its axis saves. Halving a normal distribution saves 2 / pi of its variance, and
// cutting off a far tail or parting two modes nearly all.
double split_gain(const ClusterMoments& moments) {
  if (!(moments.offset_squares > 0 && moments.mass > 0 && moments.inverse_axis_norm > 0)) return 0;
  const double variance = double{moments.offset_squares} / moments.mass;
  const double shift = half_skew(moments);
  const double by_skew = moments.offset_squares * (1 - 0.363 * variance / (shift * shift + variance));
  // Few rows make this one too high.
  return std::max(by_skew, 0.95 * moments.offset_sizes * moments.offset_sizes / moments.mass);
}

// Up to `count` labels with prices below `limit`, the least first.
std::vector<Label> least_of(const std::vector<float>& prices, float limit, std::size_t count) {
  // A sample shows where a few more than those end, which spares the selection most of its work.
  constexpr std::size_t stride = 16;
  if (count >= 1024 && 4 * count < prices.size()) {
    std::vector<float> sample;
    for (std::size_t i = 0; i < prices.size(); i += stride) sample.push_back(prices[i]);
    const auto end = sample.begin() + static_cast<Index>(3 * count / 2 / stride);
    std::ranges::nth_element(sample, end);
    if (std::cmp_greater_equal(std::ranges::count_if(prices, [&](float price) { return price < *end; }), count))
      limit = std::min(limit, *end);
  }
  std::vector<std::int64_t> keys;  // one integer compares much faster than a pair
  for (std::size_t i = 0; i < prices.size(); ++i) {
    if (prices[i] < limit) keys.push_back(std::int64_t{key_of(prices[i])} << 32 | static_cast<std::int64_t>(i));
  }
  const auto last = keys.begin() + static_cast<Index>(std::min(count, keys.size()));
  std::ranges::nth_element(keys, last);
  std::sort(keys.begin(), last);
  return {keys.begin(), last};
}

std::vector<float> removal_prices(std::span<const ClusterMoments> moments) {
  std::vector<float> prices(moments.size());
  std::ranges::transform(moments, prices.begin(),
                         [&](const ClusterMoments& one) { return removal_price(moments, one); });
  return prices;
}

// Passes over a centroid that is the heir of an earlier one, or whose heir is an earlier one.
std::vector<Label> without_heirs(std::span<const ClusterMoments> moments, const std::vector<Label>& candidates) {
  enum class Role : std::uint8_t { none, heir, removed };
  std::vector<Role> roles(moments.size());
  std::vector<Label> labels;
  for (const Label label : candidates) {
    const Label heir = moments[label].mass > 0 ? moments[label].heir : no_label;
    if (roles[label] == Role::heir || (heir != no_label && roles[heir] == Role::removed)) continue;
    if (heir != no_label) roles[heir] = Role::heir;
    roles[label] = Role::removed;
    labels.push_back(label);
  }
  return labels;
}

// The moments of one part of a cluster that is split.
ClusterMoments part_of(const ClusterMoments& whole, double share, double gain, Label sibling) {
  const auto scaled = [&](double sum) { return static_cast<float>(sum * share); };
  return {.mass = scaled(whole.mass),
          .removal_cost = static_cast<float>(gain / std::max(1 - share, 0.25)),  // of handing its rows to the sibling
          .offset_squares = scaled(std::max(whole.offset_squares - gain, 0.0)),
          .cost = scaled(whole.cost),
          .rounding_cost = scaled(whole.rounding_cost),
          .heir = sibling};
}

// A skewed cluster gives up its far rows, and a symmetric one is cut in the middle.
Split split_of(const ClusterMoments& whole, Label donor, Label freed) {
  const double gain = split_gain(whole);
  const double shift = half_skew(whole);
  const double reach = std::sqrt(shift * shift + double{whole.offset_squares} / whole.mass);
  const double far = std::copysign(std::abs(shift) + reach, shift) * std::sqrt(gain / whole.offset_squares);
  const double near = -gain / whole.mass / far;
  const double far_share = near / (near - far);
  return {.donor = donor,
          .freed = freed,
          .donor_offset = static_cast<float>(near),
          .freed_offset = static_cast<float>(far),
          .donor_moments = part_of(whole, 1 - far_share, gain, freed),
          .freed_moments = part_of(whole, far_share, gain, donor)};
}

}  // namespace

float removal_price(std::span<const ClusterMoments> moments, const ClusterMoments& own) {
  if (!(own.heir_mass > 0) || own.heir == no_label) return own.removal_cost;
  // If one heir takes all the rows, this is Ward's cost of the merge, with a margin for the noise in it.
  return std::min(1.0F, 1.1F * (1 - own.heir_mass / (own.mass + moments[own.heir].mass))) * own.removal_cost;
}

double total_of(std::span<const ClusterMoments> moments, float ClusterMoments::* sum) {
  return std::accumulate(moments.begin(), moments.end(), 0.0,
                         [&](double so_far, const auto& one) { return so_far + one.*sum; });
}

std::vector<Label> cheapest_to_remove(std::span<const ClusterMoments> moments, std::size_t count) {
  return without_heirs(moments, least_of(removal_prices(moments), std::numeric_limits<float>::infinity(), count));
}

std::vector<Split> plan_relocations(std::span<const ClusterMoments> moments) {
  const auto most = static_cast<std::size_t>(most_relocations(std::ssize(moments)));
  // A GPU would wait for the plan of a large model, so a second thread takes half of it.
  auto removable = std::async(moments.size() >= 1 << 14 ? std::launch::async : std::launch::deferred,
                              cheapest_to_remove, moments, most);
  std::vector<float> losses(moments.size());
  std::ranges::transform(moments, losses.begin(),
                         [](const ClusterMoments& one) { return static_cast<float>(-split_gain(one)); });
  const auto donors = least_of(losses, 0, most);

  std::vector<bool> has_moved(moments.size());
  std::vector<Split> splits;
  auto donor = donors.begin();
  for (const Label freed : removable.get()) {
    while (donor != donors.end() && has_moved[*donor]) ++donor;
    if (donor == donors.end() || -losses[*donor] <= removal_price(moments, moments[freed])) break;
    if (has_moved[freed] || *donor == freed) continue;
    splits.push_back(split_of(moments[*donor], *donor, freed));
    has_moved[freed] = has_moved[*donor] = true;
  }
  return splits;
}

bool is_rounding_coarse(std::span<const ClusterMoments> moments) {
  return total_of(moments, &ClusterMoments::rounding_cost) > 0.005 * total_of(moments, &ClusterMoments::cost);
}

}  // namespace shardrun::kmeans
