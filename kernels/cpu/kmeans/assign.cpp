#include "kernels/cpu/kmeans/assign.hpp"

#include <numeric>
#include <utility>

#include "kernels/cpu/kmeans/moves.hpp"
#include "kernels/cpu/simd.hpp"

namespace shardrun::cpu {
namespace {

// Takes whole pieces from the front of a list, and also the remainder if there will be no more rows.
template <class Visit>
void consume(std::vector<Row>& rows, Index piece, bool last, Visit visit) {
  const Index count = last ? std::ssize(rows) : std::ssize(rows) / piece * piece;
  for (Index first = 0; first < count; first += piece)
    visit(std::span<const Row>(rows).subspan(first, std::min(piece, count - first)));
  rows.erase(rows.begin(), rows.begin() + count);
}

class Assignment {
 public:
  Assignment(const Batch& batch, const Model& model, AssignScratch& scratch)
      : batch_(batch),
        model_(model),
        filter_(model),
        bound_(model.space),
        tiers_(filter_.header->tiers),
        bounds_(model.space.sketch_row_bytes > 0 ? static_cast<Bounds*>(batch.sketch) : nullptr),
        scratch_(scratch) {}

  void run() {
    // Rows go a few at a time, so that each step finds them in the cache.
    const Index step = std::clamp<Index>(round_up((1 << 15) / batch_.rows.columns + 1, Tile::most_rows), 0, 1024);
    const Index tile_rows = Tile::capacity(batch_.rows.columns);
    std::vector<Row>& unknown = scratch_.by_tier.back();
    for (Index first = 0; first < batch_.rows.rows; first += step) {
      const Index end = std::min(first + step, batch_.rows.rows);
      const bool last = end == batch_.rows.rows;
      if (bounds_ == nullptr || filter_.header->fresh || tile_rows == 0) {
        unknown.resize(unknown.size() + end - first);
        std::iota(unknown.end() - (end - first), unknown.end(), first);
      } else {
        sort_into_tiers(first, end);
        for (int tier = 1; tier < tier_count - 1; ++tier)
          consume(scratch_.by_tier[tier], tile_rows, last, [&](auto rows) { renew(rows, tiers_[tier]); });
      }
      if (tile_rows > 0) {
        consume(unknown, tile_rows, last, [&](auto rows) { scan(rows); });
      } else {
        consume(unknown, step, last, [&](auto rows) {
          for (const Row row : rows) doubt(row, std::numeric_limits<float>::infinity());
        });
      }
      consume(scratch_.uncertain, Tile::panel_rows, last, [&](auto rows) { settle(rows); });
    }
  }

 private:
  // Spends slack on the drift of all centroids, if the row has enough.
  bool stays_unseen(Bounds& bounds) const {
    const float lower = lowered(bounds.lower - tiers_[0].drift);
    const bool stays = (bounds.lower - bounds.upper > tiers_[0].least_slack) & (lower > bounds.upper);
    bounds.lower = stays ? lower : bounds.lower;
    return stays;
  }

  void sort_into_tiers(Index first, Index end) {
    std::vector<Pair>& pairs = scratch_.pairs;
    pairs.resize(end - first);
    Index count = 0;
    for (auto row = static_cast<Row>(first); row < end; ++row) {
      const Label label = batch_.labels[row];
      Bounds& bounds = bounds_[row];
      if (label == no_label || !(bounds.lower > 0)) {
        scratch_.by_tier.back().push_back(row);
        continue;
      }
      bounds.upper = raised(bounds.upper + filter_.drifts[label]);
      pairs[count] = {row, label};
      count += stays_unseen(bounds) ? 0 : 1;
    }
    pairs.resize(count);
    const double* distances = measure_pairs();
    for (const auto [row, label] : pairs) {
      Bounds& bounds = bounds_[row];
      bounds.upper = bound_.root_above(*distances++);
      if (stays_unseen(bounds)) continue;
      int tier = tier_count - 1;
      for (int t = tier - 1; t > 0; --t) tier = bounds.lower - bounds.upper > tiers_[t].least_slack ? t : tier;
      scratch_.by_tier[tiers_[tier].scored == model_.k ? tier_count - 1 : tier].push_back(row);
    }
  }

  // Keeps the labels of the rows that the centroids that moved most do not threaten.
  void renew(std::span<const Row> rows, const Tier& tier) {
    Ranking ranking;
    scratch_.tile.load(batch_.rows, model_.space, rows);
    rank(scratch_.tile, filter_, bound_, filter_.by_drift, tier.scored, ranking);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      Bounds& bounds = bounds_[rows[i]];
      const float rival = ranking.labels[i] == batch_.labels[rows[i]] ? ranking.second[i] : ranking.least[i];
      bounds.lower = std::min(lowered(bounds.lower - tier.drift), ErrorBound::root_of_lower(rival));
      if (!(bounds.lower > bounds.upper)) scratch_.by_tier.back().push_back(rows[i]);
    }
  }

  void scan(std::span<const Row> rows) {
    Ranking ranking;
    scratch_.tile.load(batch_.rows, model_.space, rows);
    rank(scratch_.tile, filter_, bound_, nullptr, model_.k, ranking);
    for (std::size_t i = 0; i < rows.size(); ++i)
      ranking.second[i] > ranking.ceiling[i] ? relabel(rows[i], ranking.labels[i]) : doubt(rows[i], ranking.ceiling[i]);
    if (bounds_ == nullptr) return;
    Bounds found[Tile::most_rows];
    with_simd([&](auto) {
      for (std::size_t i = 0; i < rows.size(); ++i)
        found[i] = {raised(std::sqrt(ranking.ceiling[i])), ErrorBound::root_of_lower(ranking.second[i])};
    });
    for (std::size_t i = 0; i < rows.size(); ++i) bounds_[rows[i]] = found[i];
  }

  void doubt(Row row, float ceiling) {
    if (!is_finite(ceiling) && has_nan(row)) return;
    scratch_.uncertain.push_back(row);
    scratch_.ceilings.push_back(is_finite(ceiling) ? ceiling : std::numeric_limits<float>::infinity());
  }

  bool has_nan(Row row) const {
    return with_float_type(batch_.rows.type, [&]<class T>(T) {
      const std::span values(batch_.rows.as<T>() + row * batch_.rows.columns, batch_.rows.columns);
      return std::ranges::any_of(values, [](T value) { return std::isnan(value); });
    });
  }

  // Tries each candidate of the first few uncertain rows, in order of label.
  void settle(std::span<const Row> rows) {
    struct Nearest {
      Label label = no_label;
      double distance = infinity;
      double second = infinity;
    } nearest[Tile::panel_rows];
    const bool has_tile = Tile::capacity(batch_.rows.columns) > 0;
    if (has_tile) scratch_.tile.load(batch_.rows, model_.space, rows);
    constexpr Label step = 960;
    std::vector<Pair>& pairs = scratch_.pairs;
    std::vector<Row> places;
    for (Label first = 0; first < model_.k; first += step) {
      const Labels labels{first, std::min(step, model_.k - first)};
      pairs.clear();
      if (has_tile) find_candidates(scratch_.tile, filter_, bound_, labels, scratch_.ceilings.data(), pairs);
      for (Row i = 0; !has_tile && i < std::ssize(rows) * labels.count; ++i)
        pairs.push_back({i / labels.count, first + i % labels.count});
      places.clear();
      for (Pair& pair : pairs) pair.row = rows[places.emplace_back(pair.row)];
      const double* distances = measure_pairs();
      for (std::size_t i = 0; i < pairs.size(); ++i) {
        Nearest& best = nearest[places[i]];
        best.second = std::min(best.second, std::max(best.distance, distances[i]));
        if (best.label == no_label || distances[i] < best.distance) best = {pairs[i].label, distances[i], best.second};
      }
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      relabel(rows[i], nearest[i].label);
      if (bounds_ == nullptr) continue;
      const float beyond = ErrorBound::root_of_lower(scratch_.ceilings[i]);
      bounds_[rows[i]] = {bound_.root_above(nearest[i].distance),
                          std::min(bound_.root_below(nearest[i].second), beyond)};
    }
    scratch_.ceilings.erase(scratch_.ceilings.begin(), scratch_.ceilings.begin() + std::ssize(rows));
  }

  const double* measure_pairs() {
    scratch_.distances.resize(std::max(scratch_.distances.size(), scratch_.pairs.size()));
    exact_distances(batch_.rows, model_, scratch_.pairs, scratch_.distances.data());
    return scratch_.distances.data();
  }

  void relabel(Row row, Label label) {
    if (batch_.labels[row] != label) scratch_.moves.push_back({row, std::exchange(batch_.labels[row], label), label});
  }

  const Batch batch_;
  const Model model_;
  const Filter filter_;
  const ErrorBound bound_;
  const std::array<Tier, tier_count> tiers_;
  Bounds* const bounds_;
  AssignScratch& scratch_;
};

}  // namespace

void assign(const Batch& batch, const Model& model, const ClusterSums& sums, AssignScratch& scratch) {
  scratch.moves.clear();
  Assignment(batch, model, scratch).run();
  if (sums.words != nullptr) apply_moves(batch, scratch.moves, sums);
}

}  // namespace shardrun::cpu
