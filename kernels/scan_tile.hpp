// What a caller tells the scan kernels about one tile.
//
// A line is cut into blocks at fixed distances from its start. The order of additions inside a block is fixed, and
// the carries between blocks combine to the same bits in any order. So any split at block boundaries, into tiles or
// shards, gives the same result.
#pragma once

#include "kernels/view.hpp"

namespace shardrun {

// whole_sum is the exact sum of float64 values, for an integer result.
enum class ScanOp : std::uint8_t { sum, min, max, whole_sum };

// A serial block is added left to right. A wide block, of neighbouring values, goes in strips of 32 pairs: each pair
// is added, the pairs' sums take a Kogge-Stone scan, and the strips follow one another.
inline constexpr Index serial_block = 64;
inline constexpr Index wide_block = 4096;
inline constexpr int strip_pairs = 32;
inline constexpr int strip_size = 2 * strip_pairs;

// No algebra's carry is larger, and all zero bits is always the empty carry.
inline constexpr Index carry_bytes = 48;

// Carries form a tree with this many children a node.
inline constexpr Index carry_fan = 16;

struct ScanTile {
  View values;
  Lines lines;
  Index block = wide_block;
  ScanOp op = ScanOp::sum;
  bool exclusive = false;
  void* carries = nullptr;  // scratch of scratch_bytes(); not needed if every line is a single, first block

  SHARDRUN_HD Index blocks() const { return ceil_div(lines.length, block); }

  Index scratch_bytes() const {
    Index nodes = blocks();
    for (Index level = nodes; level > carry_fan; nodes += level) level = ceil_div(level, carry_fan);
    return nodes * lines.count() * carry_bytes;
  }
};

}  // namespace shardrun
