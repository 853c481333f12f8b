// The state of some neighbouring cells, and the kernels that clear it, move its carries and merge it.
#pragma once

#include "kernels/cells/format.hpp"
#include "kernels/cells/tile.hpp"

namespace shardrun::cells {

// A cell may take this many values between two moves of its carries. Each brings a limb at most four digits.
inline constexpr Index steps_between_carries = most_tile_steps;
static_assert(4 * steps_between_carries <= Index{1} << (62 - limb_bits));

struct CellBlock {
  std::int64_t* words = nullptr;  // null if there is no such block
  CellFormat format;
  Index cells = 0;
  Index cell_step = 1;
  Index word_step = 1;

  // In planes, each word of all the cells lies together, which suits runs of values. Otherwise each cell's words do,
  // padded to whole vectors, which suits scattered values.
  static CellBlock shaped(const CellFormat& format, Index cells, bool in_planes) {
    if (in_planes) return {nullptr, format, cells, 1, cells};
    return {nullptr, format, cells, round_up(format.words(), 4), 1};
  }
  Index bytes() const { return 8 * std::max(cells * cell_step, format.words() * word_step); }
  CellBlock slice(Index first, Index count) const { return {&at(first, 0), format, count, cell_step, word_step}; }

  SHARDRUN_HD std::int64_t& at(Index cell, int word) const { return words[cell * cell_step + word * word_step]; }

  SHARDRUN_HD void add(Index cell, SumKind kind, Binary value) const {
    int limb = limb_of(value.exponent);
    const int word = format.word_of(kind, 0);
    for (Uint128 digits = Uint128{value.magnitude} << (value.exponent - exponent_of_limb(limb)); digits != 0; ++limb) {
      const bool is_last = limb + 1 == format.sums[kind].end;
      const auto digit = static_cast<std::int64_t>(is_last ? digits : digits & ((Uint128{1} << limb_bits) - 1));
      if (digit != 0) shared_add(&at(cell, word + limb), value.negative ? -digit : digit);
      digits = is_last ? 0 : digits >> limb_bits;
    }
  }

  // Leaves a digit in every limb but the last, which keeps the sign.
  SHARDRUN_HD void move_carries(Index cell, SumKind kind) const {
    for (int word = format.first_word_of(kind), last = word + format.sums[kind].size() - 1; word < last; ++word) {
      at(cell, word + 1) += at(cell, word) >> limb_bits;
      at(cell, word) &= (std::int64_t{1} << limb_bits) - 1;
    }
  }
  SHARDRUN_HD void move_carries(Index cell) const {
    for (int kind = 0; kind < sum_kinds; ++kind) move_carries(cell, static_cast<SumKind>(kind));
  }

  // Keeps the better of an extreme and the cell's own, and the earlier of equals. `side` is 1 for the greatest.
  SHARDRUN_HD void offer(Index cell, int side, std::int64_t key, Index position) const {
    std::int64_t& best = at(cell, format.least_word() + side);
    if (format.has_positions && key <= best) {
      std::int64_t& best_at = at(cell, format.least_at_word() + side);
      best_at = key < best ? position : std::min(best_at, position);
    }
    best = std::min(best, key);
  }
};

struct ClearExtremes {
  CellBlock block;

  template <class Loops>
  void operator()(Loops& loops) const {
    loops.for_each_scalar(block.cells, [*this] SHARDRUN_HD(Index cell) {
      for (int word = block.format.least_word(); word < block.format.words(); ++word) block.at(cell, word) = no_index;
    });
  }
};

struct MoveCarries {
  CellBlock block;

  template <class Loops>
  void operator()(Loops& loops) const {
    loops.for_each_scalar(block.cells, [*this] SHARDRUN_HD(Index cell) { block.move_carries(cell); });
  }
};

// The format of `into` holds that of `from`. Its carries have moved, and they move again.
struct Absorb {
  CellBlock into;
  CellBlock from;

  template <class Loops>
  void operator()(Loops& loops) const {
    loops.for_each_scalar(from.cells, [*this] SHARDRUN_HD(Index cell) {
      const CellFormat& format = from.format;
      format.for_each_added_word(into.format, [&](int own, int word) { into.at(cell, word) += from.at(cell, own); });
      into.move_carries(cell);
      for (int side = 0; format.has_extremes && side < 2; ++side) {
        into.offer(cell, side, from.at(cell, format.least_word() + side),
                   format.has_positions ? from.at(cell, format.least_at_word() + side) : 0);
      }
    });
  }
};

// Takes the best keys of all ranks, and forgets the positions of this rank's that they beat.
struct AdoptKeys {
  CellBlock block;  // in planes
  const std::int64_t* keys;

  template <class Loops>
  void operator()(Loops& loops) const {
    loops.for_each_scalar(2 * block.cells, [*this] SHARDRUN_HD(Index i) {
      block.offer(i % block.cells, static_cast<int>(i / block.cells), keys[i], no_index);
    });
  }
};

}  // namespace shardrun::cells
