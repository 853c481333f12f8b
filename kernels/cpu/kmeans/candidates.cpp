#include "kernels/cpu/kmeans/candidates.hpp"

#include "kernels/cpu/kmeans/scores.hpp"

namespace shardrun::cpu {

Verdicts try_candidates(const View& rows, const Model& model, Tile& tile, std::span<const Doubt> doubts) {
  const auto count = static_cast<Row>(doubts.size());
  std::array<Row, Tile::panel_rows> chosen{};
  std::array<float, Tile::panel_rows> ceilings{};
  std::ranges::transform(doubts, chosen.begin(), &Doubt::row);
  std::ranges::transform(doubts, ceilings.begin(), &Doubt::ceiling);
  const bool has_tile = Tile::capacity(rows.columns) > 0;
  if (has_tile) tile.load(std::span(chosen).first(count));

  Verdicts verdicts;
  std::vector<Pairing> in_tile;
  std::vector<Pairing> in_batch;
  std::vector<double> distances;
  constexpr Label step = 480;  // keeps the lists short
  for (Label first = 0; first < model.k; first += step) {
    const Labels labels{first, std::min(step, model.k - first)};
    in_tile.clear();
    if (has_tile) {
      find_candidates(tile, Filter(model), ErrorBound(model.space), labels, ceilings.data(), in_tile);
    } else {
      for (Row i = 0; i < count * labels.count; ++i) in_tile.push_back({i % count, first + i / count});
    }
    in_batch = in_tile;
    for (Pairing& pair : in_batch) pair.row = chosen[pair.row];
    distances.resize(in_batch.size());
    exact_distances(rows, model, in_batch, distances.data());
    // A row's candidates come in order of label, so the first of a tie stays.
    for (std::size_t i = 0; i < in_tile.size(); ++i) {
      Verdict& best = verdicts[in_tile[i].row];
      best.second = std::min(best.second, std::max(best.least, distances[i]));
      if (best.label == no_label || distances[i] < best.least) best = {in_tile[i].label, distances[i], best.second};
    }
  }
  return verdicts;
}

}  // namespace shardrun::cpu
