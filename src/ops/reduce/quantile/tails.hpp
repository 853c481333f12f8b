// One pass on the CPU that keeps only the ends of each cell's values, for quantiles that all lie near those ends.
//
// Each rank keeps the tails of what it has read. At the end each cell's tails go to one rank.
#pragma once

#include "kernels/cpu/quantile_tail.hpp"
#include "ops/reduce/quantile/kept_keys.hpp"

namespace shardrun::quantile {

class Tails {
 public:
  using Sizes = std::vector<Tail::Size>;

  // The one or two tails that hold these quantiles, with the least room.
  static Sizes sizes_for(const std::vector<double>& fractions, Index longest);
  static Index bytes_a_cell(const Sizes& sizes, Index key_bytes);

  // The tails get more room if `memory` allows.
  Tails(Executor& executor, Index key_bytes, Index cells, Sizes sizes, Index memory);

  // These are as in KeptKeys.
  void add(Worker& worker, const KeyBlock& block);
  Index bytes() const { return cells_.size() * packed_bytes_a_cell_; }
  std::string save();
  void restore(std::string saved);
  void select(const std::vector<double>& fractions, const KeptKeys::Store& store);

 private:
  using Packed = std::vector<std::string>;  // of each tail

  Packed pack(Range cells);
  void absorb(Range cells, const Packed& packed);
  std::vector<std::vector<Packed>> exchange(Range round, Index piece_cells);

  Executor& executor_;
  Range cells_;
  Index packed_bytes_a_cell_ = 0;
  std::vector<Tail> tails_;
  Buckets locks_;
};

}  // namespace shardrun::quantile
