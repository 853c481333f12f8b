#include "kernels/cpu/kmeans/assign.hpp"

#include <utility>

#include "kernels/cpu/kmeans/scores.hpp"
#include "kernels/cpu/simd.hpp"

namespace shardrun::cpu {
namespace {

bool has_nan(const View& values) {
  return with_float_type(values.type, [&]<class T>(T) {
    return std::any_of(values.as<T>(), values.as<T>() + values.size(), [](T value) { return std::isnan(value); });
  });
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
        tile_rows_(Tile::capacity(batch.rows.columns)),
        scratch_(scratch) {}

  void run() {
    const Index rows = batch_.rows.rows;
    const Index step = std::min(round_up(ceil_div(1 << 15, batch_.rows.columns), Tile::most_rows), most_step_rows);
    for (Row first = 0; first < rows; first += step) {
      const auto count = static_cast<Row>(std::min(step, rows - first));
      const View next = batch_.rows.slice(first + count, std::min(step, rows - first - count));
      if (tile_rows_ > 0) {
        filter_rows(first, count, next);
      } else {
        for (Row row = first; row < first + count; ++row) doubt(row, unbounded);
      }
      scratch_.uncertain.consume(Tile::panel_rows, next.rows == 0, [&](auto some) { settle(some); });
      scratch_.ledger.catch_up();
    }
  }

 private:
  void filter_rows(Row first, Row count, const View& next) {
    Index queued = count;
    if (bounds_ == nullptr || filter_.header->fresh) {
      scratch_.by_tier.back().push_range(first, count);
    } else {
      with_simd([&](auto) { queued = sort_into_tiers(first, count); });
    }
    scratch_.tile.expect(3 * queued < count ? View{} : next);
    for (int tier = 1; tier < tier_count; ++tier) {
      scratch_.by_tier[tier].consume(tile_rows_, next.rows == 0, [&](auto rows) {
        tier == tier_count - 1 ? scan(rows) : renew(rows, tiers_[tier]);
      });
    }
  }

  // Spends slack on the drift of all centroids, if the row has enough.
  static bool stays_unseen(float upper, float& lower, const Tier& tier) {
    const float spent = lowered(lower - tier.drift);
    const bool stays = (lower - upper > tier.least_slack) & (spent > upper);
    lower = stays ? spent : lower;
    return stays;
  }

  // Widens the bounds by the drifts, and queues the rows that they no longer settle. Returns how many those are.
  Index sort_into_tiers(Row first, Row count) {
    const Tier unseen = tiers_[0];
    const Label* labels = batch_.labels + first;
    Bounds* bounds = bounds_ + first;
    float drifts[most_step_rows];
    int stays[most_step_rows];
    Row unsure = 0;
    for (Row i = 0; i < count; ++i) drifts[i] = filter_.drifts[std::max(labels[i], 0)];
    for (Row i = 0; i < count; ++i) {
      bounds[i].upper = raised(bounds[i].upper + drifts[i]);
      stays[i] = stays_unseen(bounds[i].upper, bounds[i].lower, unseen);
      unsure += 1 - stays[i];
    }
    // With few centroids, scanning all the rows costs less than picking among them, and renews every bound.
    if (2 * visit_cost(batch_.rows.columns) * unsure > Index{count} * model_.k) {
      scratch_.by_tier.back().push_range(first, count);
      return count;
    }
    Pairing loose[most_step_rows];
    Row queued[most_step_rows];
    Index loose_count = 0;
    Index queued_count = 0;
    for (Row i = 0; i < count && unsure > 0; ++i) {
      loose[loose_count] = {first + i, labels[i]};
      queued[queued_count] = first + i;
      loose_count += (1 - stays[i]) & (drifts[i] > 0) & (bounds[i].lower > 0);
      queued_count += 1 - stays[i];
    }
    tighten(std::span(loose, loose_count));
    enqueue(std::span(queued, queued_count));
    return unsure;
  }

  void tighten(std::span<const Pairing> own) {
    double distances[most_step_rows];
    exact_distances(batch_.rows, model_, own, distances);
    float uppers[most_step_rows];
    for (std::size_t i = 0; i < own.size(); ++i) uppers[i] = bound_.root_above(distances[i]);
    for (std::size_t i = 0; i < own.size(); ++i) bounds_[own[i].row].upper = uppers[i];
  }

  // Gives each row the first tier that its slack allows.
  void enqueue(std::span<const Row> rows) {
    Bounds bounds[most_step_rows];
    int chosen[most_step_rows];
    for (std::size_t i = 0; i < rows.size(); ++i) bounds[i] = bounds_[rows[i]];
    for (std::size_t i = 0; i < rows.size(); ++i) {
      int tier = tier_count - 1;
      for (int t = tier - 1; t > 0; --t) tier = bounds[i].lower - bounds[i].upper > tiers_[t].least_slack ? t : tier;
      chosen[i] = stays_unseen(bounds[i].upper, bounds[i].lower, tiers_[0]) ? 0 : tier;
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      bounds_[rows[i]] = bounds[i];
      scratch_.by_tier[chosen[i]].push(rows[i]);
    }
    scratch_.by_tier[0].clear();
  }

  // Keeps the labels of the rows that the centroids that moved most do not threaten.
  void renew(std::span<const Row> rows, const Tier& tier) {
    Ranking ranking;
    scratch_.tile.load(rows);
    rank(scratch_.tile, filter_, bound_, filter_.by_drift, tier.scored, ranking);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      Bounds& bounds = bounds_[rows[i]];
      const float rival = ranking.labels[i] == batch_.labels[rows[i]] ? ranking.second[i] : ranking.least[i];
      bounds.lower = std::min(lowered(bounds.lower - tier.drift), ErrorBound::root_of_lower(rival));
      if (!(bounds.lower > bounds.upper)) scratch_.by_tier.back().push(rows[i]);
    }
  }

  void scan(std::span<const Row> rows) {
    Ranking ranking;
    scratch_.tile.load(rows);
    rank(scratch_.tile, filter_, bound_, nullptr, model_.k, ranking);
    std::uint64_t news = 0;  // a bit for each row that moves or is uncertain
    with_simd([&](auto) {
      const Index count = std::ssize(rows);
      std::uint64_t bits = 0;
      for (Index i = 0; i < count; ++i) {
        const bool stays = (ranking.second[i] > ranking.ceiling[i]) & (ranking.labels[i] == batch_.labels[rows[i]]);
        bits |= std::uint64_t{!stays} << i;
      }
      news = bits;
      if (bounds_ == nullptr) return;
      Bounds found[Tile::most_rows];
      for (Index i = 0; i < count; ++i)
        found[i] = {raised(std::sqrt(ranking.ceiling[i])), ErrorBound::root_of_lower(ranking.second[i])};
      for (Index i = 0; i < count; ++i) bounds_[rows[i]] = found[i];
    });
    for (; news != 0; news &= news - 1) {
      const int i = std::countr_zero(news);
      ranking.second[i] > ranking.ceiling[i] ? relabel(rows[i], ranking.labels[i]) : doubt(rows[i], ranking.ceiling[i]);
    }
  }

  void doubt(Row row, float ceiling) {
    if (!is_finite(ceiling) && has_nan(batch_.rows.slice(row, 1))) return;
    scratch_.uncertain.push({row, is_finite(ceiling) ? ceiling : unbounded});
  }

  void settle(std::span<const Doubt> doubts) {
    const auto verdicts = try_candidates(batch_.rows, model_, scratch_.tile, doubts);
    for (std::size_t i = 0; i < doubts.size(); ++i) {
      relabel(doubts[i].row, verdicts[i].label);
      if (bounds_ == nullptr) continue;
      const float beyond = ErrorBound::root_of_lower(doubts[i].ceiling);
      bounds_[doubts[i].row] = {bound_.root_above(verdicts[i].least),
                                std::min(bound_.root_below(verdicts[i].second), beyond)};
    }
  }

  void relabel(Row row, Label label) {
    if (batch_.labels[row] != label) scratch_.ledger.record({row, std::exchange(batch_.labels[row], label), label});
  }

  const Batch batch_;
  const Model model_;
  const Filter filter_;
  const ErrorBound bound_;
  const std::array<Tier, tier_count> tiers_;
  Bounds* const bounds_;
  const Index tile_rows_;
  AssignScratch& scratch_;
};

}  // namespace

void assign(const Batch& batch, const Model& model, const ClusterSums& sums, AssignScratch& scratch) {
  scratch.ledger.open(batch, sums);
  scratch.tile.prepare(batch.rows, model.space);
  Assignment(batch, model, scratch).run();
  scratch.ledger.close();
}

}  // namespace shardrun::cpu
