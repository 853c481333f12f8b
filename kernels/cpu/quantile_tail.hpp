// Keeps only the greatest or the least keys of each cell, which is all that a quantile near that end needs.
#pragma once

#include <string>

#include "kernels/buffer.hpp"
#include "kernels/quantile/blocks.hpp"

namespace shardrun::quantile {

// Threads may work on different cells at once.
class Tail {
 public:
  struct Size {
    bool is_high = true;
    Index depth = 0;  // how many keys are sure to be kept for a cell
    Index room = 0;   // how many it may hold. With more room, it is thinned out less often.

    static bool takes_high(double fraction) { return fraction >= 0.5; }
    // For one quantile of cells that have up to `longest` values, with the least room.
    static Size of(double fraction, Index longest);
    Index bytes_a_cell(Index key_bytes) const { return (room + 3) * key_bytes; }
    Index packed_bytes_a_cell(Index key_bytes) const { return (depth + 2) * key_bytes; }
  };

  Tail(Index key_bytes, Index cells, Size size);

  bool is_high() const { return size_.is_high; }

  void add(const KeyBlock& block);

  // What is known of the cells from `first` up to `end`. Checkpoints store it.
  std::string pack(Index first, Index end);
  // Adds what pack() gave for the cells from `first` on, in a tail of the same end and depth.
  void absorb(Index first, std::string_view packed);

  // Gives a quantile of each of those cells, and how many values it has.
  void select(Index first, Index end, double fraction, double* results, std::int64_t* counts) const;

 private:
  template <class K, class Vectors>
  class Cell;

  Index key_bytes_;
  Size size_;
  Buffer heads_;
  Buffer keys_;
};

}  // namespace shardrun::quantile
