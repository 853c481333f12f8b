// Chooses between keeping the values of a box of cells, keeping their tails and searching by counts, and how large
// boxes are.
#pragma once

#include "ops/reduce/quantile/tails.hpp"
#include "ops/reduce/quantile/tile_keys.hpp"

namespace shardrun::quantile {

// Every rank makes the same choices.
class Strategy {
 public:
  Strategy(const Executor& executor, const cells::Reduction& reduction, const TileKeys& keys,
           const std::vector<double>& fractions);

  Index memory() const { return memory_; }
  // The parts of it for RowStacks, and for brackets and counts or for tails.
  Index stack_memory() const { return executor_.on_gpu() || keys_.are_scattered() ? 0 : memory_ / 8; }
  Index search_memory() const { return memory_ - stack_memory(); }
  // No cell has more values.
  Index longest() const { return longest_; }
  // The length of a cell by which to cut a box into buckets: the longest, or the average where that says too little.
  Index length_for_buckets(Index cells) const { return is_uneven(cells) ? values_in(cells) / cells : longest_; }

  Index box_cells() const { return most_tailed_ > 0 ? most_tailed_ : (keeps_ ? most_kept_ : most_searched_); }
  Index most_kept() const { return most_kept_; }
  Index most_searched() const { return most_searched_; }
  // Zero unless tails are the best way.
  Index most_tailed() const { return most_tailed_; }
  const Tails::Sizes& tail_sizes() const { return tail_sizes_; }

 private:
  // At least as many as a box has.
  Index values_in(Index cells) const;
  bool is_uneven(Index cells) const { return Int128{cells} * longest_ > 2 * values_in(cells); }
  bool fits_if_kept(Index cells) const;
  bool are_boxes_free(Index cells) const;
  Index cells_worth_tails(Index all, Index usual_length) const;

  const Executor& executor_;
  const cells::Reduction& reduction_;
  const TileKeys& keys_;
  Index memory_;
  Index longest_;
  Tails::Sizes tail_sizes_;
  Index most_tailed_ = 0;
  Index most_kept_ = 0;
  Index most_searched_ = 1;
  bool keeps_ = false;
};

}  // namespace shardrun::quantile
