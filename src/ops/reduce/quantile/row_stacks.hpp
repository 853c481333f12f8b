// Piles up rows of values until they make a deep block.
//
// A tile of a map often gives each cell only one value, such as a time step. What is known of a cell takes far more
// bytes than that, so on the CPU it pays to fetch it only once for several values.
#pragma once

#include "ops/reduce/quantile/buckets.hpp"

namespace shardrun::quantile {

using BlockVisit = std::function<void(Worker&, const KeyBlock&)>;

class RowStacks {
 public:
  // A box has `cells` cells, of which `row_cells` belong to one group.
  RowStacks(Index key_bytes, Index cells, Index row_cells, Index memory);

  // Whether this many rows of this many cells should come here.
  bool takes(Index rows, Index cells) const { return 2 * rows <= depth_ && cells >= least_cells; }
  // `values` is a row with one for each of `cells`. Threads may call at once.
  void add(Worker& worker, const View& values, Range cells, const BlockVisit& visit);
  // Passes on all that is left.
  void drain(Executor& executor, const BlockVisit& visit);

 private:
  static constexpr Index least_cells = 256;
  static constexpr Index band_cells = 4096;

  struct Stack {
    std::mutex lock;
    Buffer memory;  // rows of keys
    Range cells;
    Index rows = 0;
  };

  // Empties a stack into the worker's memory.
  KeyBlock take(Worker& worker, Stack& stack) const;

  Index key_bytes_;
  Index depth_;
  std::vector<Stack> stacks_;
};

}  // namespace shardrun::quantile
