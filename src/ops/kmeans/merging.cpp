#include "ops/kmeans/merging.hpp"

namespace shardrun::kmeans {
namespace {

// For each centroid, the one that it joins, which is itself if it stays. Up to `wanted` of the cheapest merges are
// made. A merge changes the costs around it, so a centroid that takes others in does not move on in the same round.
// With `insist`, dearer merges stand in for those that clash so.
std::vector<Label> choose_merges(std::span<const Partner> partners, Index wanted, bool insist) {
  std::vector<Label> homes(partners.size());
  std::iota(homes.begin(), homes.end(), 0);
  std::vector<Label> cheapest = homes;
  std::erase_if(cheapest, [&](Label label) { return partners[label].label == no_label; });
  std::ranges::sort(cheapest, {}, [&](Label label) { return std::pair{partners[label].cost, label}; });
  if (!insist) cheapest.resize(wanted);
  std::vector<bool> takes_in(partners.size());
  for (const Label label : cheapest) {
    const Label home = partners[label].label;
    if (takes_in[label] || homes[home] != home) continue;
    homes[label] = home;
    takes_in[home] = true;
    if (--wanted == 0) break;
  }
  return homes;
}

// Returns the weights of the centroids that are left.
std::vector<double> apply_merges(Clustering& clustering, const Model& model, const std::vector<Label>& homes,
                                 const std::vector<double>& weights) {
  std::vector<Label> order(homes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Label label) { return homes[label]; });
  std::vector<Ingredient> ingredients;
  std::vector<int> starts{0};
  std::vector<double> merged;
  for (auto first = order.begin(); first != order.end();) {
    const Label home = homes[*first];
    const auto last = std::find_if(first, order.end(), [&](Label label) { return homes[label] != home; });
    const double total =
        std::accumulate(first, last, 0.0, [&](double sum, Label label) { return sum + weights[label]; });
    for (; first != last; ++first)
      ingredients.push_back({*first, total > 0 ? weights[*first] / total : (*first == home ? 1 : 0)});
    starts.push_back(static_cast<int>(ingredients.size()));
    merged.push_back(total);
  }
  Worker& lead = clustering.points().team().lead();
  lead.backend().kmeans().blend(model, lead.upload(slot::model, ingredients), lead.upload(slot::picks, starts),
                                std::ssize(merged), clustering.spare_centroids());
  clustering.set(clustering.spare_centroids(), std::ssize(merged));
  return merged;
}

}  // namespace

void merge_down(Clustering& clustering, Index k) {
  Worker& lead = clustering.points().team().lead();
  for (std::vector<double> weights = clustering.weights(); std::ssize(weights) > k;) {
    const Model& model = clustering.placed(std::ssize(weights));
    const double* on_device = lead.upload(slot::model, weights);
    auto* partners = lead.scratch<Partner>(slot::drawn, model.k);
    clustering.for_each_share(model.k * model.space.columns / 4 + 1, [&](KmeansKernels& kernels, Labels labels) {
      kernels.find_partners(model, on_device, labels, partners);
    });
    // A round costs the same however few it merges, so the last few, which matter little among many, go at once.
    const Index surplus = model.k - k;
    const bool last = surplus <= k / 128;
    const auto homes = choose_merges(lead.download(partners, model.k), last ? surplus : ceil_div(3 * surplus, 4), last);
    weights = apply_merges(clustering, model, homes, weights);
  }
}

}  // namespace shardrun::kmeans
