// Cuts a box of cells into buckets: ranges of cells that one worker takes at a time.
#pragma once

#include <mutex>

#include "engine/executor.hpp"
#include "kernels/quantile/blocks.hpp"

namespace shardrun::quantile {

// The scratch slots of a Worker that quantiles use.
struct Slot {
  enum : std::uint8_t { keys = 120, stacked, picked, picked_count, sorted, cursors, received, results };
};

// Room in a slot for a block that is not dense.
KeyBlock scratch_block(Worker& worker, int slot, Index key_bytes, Index size);

// On the device, with `ends` right after `sizes`.
struct Sorted {
  std::int64_t* sizes;
  std::int64_t* ends;
};

// Groups the keys in `to` by their cells or, given a table, by their buckets. Either must lie in `places`.
Sorted sort_blocks(Worker& worker, Index key_bytes, std::span<const KeyBlock> blocks,
                   const std::uint16_t* bucket_of_cell, Range places, const KeyBlock& to);

class Buckets {
 public:
  using Visit = std::function<void(Index bucket, const KeyBlock& part)>;

  // `bounds` has the first cell of each bucket, and the end.
  Buckets(Index key_bytes, std::vector<Index> bounds);

  // The bounds of enough even buckets that workers seldom wait for each other.
  static std::vector<Index> for_sharing(const Executor& executor, Index cells);

  static constexpr Index most = std::numeric_limits<std::uint16_t>::max();

  Index size() const { return std::ssize(bounds_) - 1; }
  Range cells_of(Index bucket) const { return {bounds_[bucket], bounds_[bucket + 1]}; }

  // Visits the part of a block that belongs to each bucket, while no other thread visits that bucket. The parts last
  // until the worker's next call.
  void for_each_part(Worker& worker, const KeyBlock& block, const Visit& visit);

 private:
  void visit_dense(const KeyBlock& block, const Visit& visit) const;
  void visit_scattered(Worker& worker, const KeyBlock& block, const Visit& visit);

  Index key_bytes_;
  std::vector<Index> bounds_;
  std::vector<std::mutex> locks_;
  Buffer bucket_of_cell_;
  std::once_flag has_table_;
};

}  // namespace shardrun::quantile
