// Selects the quantiles of cells whose keys lie side by side in memory.
#pragma once

#include "kernels/quantile/brackets.hpp"

namespace shardrun::quantile {

// A count of keys must fit an int32.
inline constexpr Index most_selected_keys = Index{1} << 30;

// How some keys lie about a pivot.
template <class K>
struct Sides {
  K count;     // of those up to the pivot
  K greatest;  // of those
  K least_above;

  SHARDRUN_HD Sides operator+(const Sides& other) const {
    return {count + other.count, std::max(greatest, other.greatest), std::min(least_above, other.least_above)};
  }
};

// A team is the threads that work on one cell: a CPU's thread, or a GPU's thread, warp or block.
struct OneThread {
  SHARDRUN_HD static Index member() { return 0; }
  SHARDRUN_HD static Index size() { return 1; }

  template <class T>
  SHARDRUN_HD static T sum(T mine) {
    return mine;
  }
};

template <class K, class Team>
struct CellKeys {
  K* keys;
  Index size;
  bool is_sorted = false;

  // Each bisection reads all the keys a dozen times, so for many ranks one sort takes less.
  SHARDRUN_HD void prepare_for([[maybe_unused]] Index ranks) {
#ifndef __CUDA_ARCH__
    is_sorted = ranks >= 3 * bit_width(size);
    if (is_sorted) std::sort(keys, keys + size);
#endif
  }

  SHARDRUN_HD K count_up_to(K pivot) const {
    K count = 0;
    for (Index i = Team::member(); i < size; i += Team::size()) count += keys[i] <= pivot ? 1 : 0;
    return Team::sum(count);
  }

  SHARDRUN_HD Sides<K> about(K pivot) const {
    K count = 0;
    K greatest = std::numeric_limits<K>::min();
    K least_above = std::numeric_limits<K>::max();
    for (Index i = Team::member(); i < size; i += Team::size()) {
      const bool is_low = keys[i] <= pivot;
      count += is_low ? 1 : 0;
      greatest = std::max(greatest, either<K>(is_low, keys[i], std::numeric_limits<K>::min()));
      least_above = std::min(least_above, either<K>(is_low, std::numeric_limits<K>::max(), keys[i]));
    }
    return Team::sum(Sides<K>{count, greatest, least_above});
  }

  // The keys of `rank` and the next, where the first lies from `low` to `high`. Bisection moves no key and has no
  // branch for each, so it runs in vectors. It ends as soon as a pivot falls between the two.
  SHARDRUN_HD Neighbours<K> at(Index rank, K low, K high) const {
    constexpr Index most_ranked = 6;
    if (is_sorted) return {keys[rank], keys[std::min(rank + 1, size - 1)]};
    if (size <= most_ranked) return at_by_ranking(rank);
#ifndef __CUDA_ARCH__
    constexpr Index most_cached = Index{1} << 20;
    if (size > most_cached) {
      std::nth_element(keys, keys + rank, keys + size);
      return {keys[rank], rank + 1 < size ? *std::min_element(keys + rank + 1, keys + size) : keys[rank]};
    }
#endif
    while (low < high) {
      const K pivot = middle(low, high);
      const K count = count_up_to(pivot);
      if (count <= rank + 1) low = count <= rank ? pivot + 1 : pivot;
      if (count > rank) high = pivot;
    }
    const Sides<K> sides = about(high);
    return {sides.greatest, sides.count > rank + 1 ? sides.greatest : sides.least_above};
  }

 private:
  SHARDRUN_HD Neighbours<K> at_by_ranking(Index rank) const {
    Neighbours<K> found{missing_key<K>, missing_key<K>};
    for (Index i = 0; i < size; ++i) {
      Index up_to = 0;
      for (Index j = 0; j < size; ++j) up_to += keys[j] <= keys[i] ? 1 : 0;
      found.lower = std::min(found.lower, up_to > rank ? keys[i] : found.lower);
      found.upper = std::min(found.upper, up_to > rank + 1 ? keys[i] : found.upper);
    }
    return found;
  }
};

// With `brackets`, the keys are those in any of a cell's brackets. Without, they are all of its keys.
struct Select {
  Index key_bytes;
  void* keys;
  Index cells;
  const std::int64_t* ends;  // of each cell's keys
  const std::int64_t* sizes;
  Brackets brackets;
  const double* fractions;
  Index quantiles;
  double* results;       // quantiles x cells
  std::int64_t* counts;  // of the values that are present

  // kernels/cpu/quantile.cpp and kernels/cuda/quantile.cu each define this over finish().
  template <class Loops>
  void operator()(Loops& loops) const;

  template <class K, class Team>
  SHARDRUN_HD void finish(Index cell) const {
    CellKeys<K, Team> mine{static_cast<K*>(keys) + ends[cell] - sizes[cell], sizes[cell]};
    mine.prepare_for(quantiles);
    const Bracket whole = brackets.all == nullptr ? bracket_around(mine) : Bracket{};
    for (Index i = 0; i < quantiles; ++i) {
      const Bracket bracket =
          brackets.all == nullptr ? whole : brackets.all[cell * brackets.per_cell + i % brackets.per_cell];
      const auto position = Position::of(fractions[i], bracket.total);
      Neighbours<K> found{static_cast<K>(bracket.low), static_cast<K>(bracket.high)};
      if (!bracket.is_settled()) {
        const Index kept_below = brackets.all == nullptr ? 0 : mine.count_up_to(found.lower - 1);
        found = mine.at(position.rank - bracket.below + kept_below, found.lower, found.upper);
        if (!position.has_next) found.upper = found.lower;
      }
      if (Team::member() > 0) continue;
      results[i * cells + cell] = position.between(found);
      counts[cell] = bracket.total;
    }
  }

 private:
  template <class K, class Team>
  SHARDRUN_HD static Bracket bracket_around(const CellKeys<K, Team>& mine) {
    const Sides<K> present = mine.about(nan_key<K>);
    return Bracket::around<K>(mine.about(std::numeric_limits<K>::min()).least_above, present.greatest, present.count);
  }
};

}  // namespace shardrun::quantile
