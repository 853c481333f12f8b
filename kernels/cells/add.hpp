// Adds a tile to its cells, value by value. This is the GPU's way, and the CPU's for values that its vectors refuse.
//
// A lane goes along the tile's longest reduced axis and keeps its sums in registers until the cell changes, so that
// few of the values touch the shared words.
#pragma once

#include "kernels/cells/block.hpp"

namespace shardrun::cells {

// Calls visit(Binary) for two parts that add up to the exact product.
template <class Visit>
SHARDRUN_HD void for_each_part_of_product(Binary a, Binary b, Visit visit) {
  const Uint128 product = Uint128{a.magnitude} * b.magnitude;
  visit(Binary{a.negative != b.negative, static_cast<std::uint64_t>(product), a.exponent + b.exponent});
  visit(Binary{a.negative != b.negative, static_cast<std::uint64_t>(product >> 64), a.exponent + b.exponent + 64});
}

// For a finite value of a tile that is not plain.
template <class T>
SHARDRUN_RARE void add_in_integers(const CellBlock& block, Index cell, Wanted wanted, T value, double weight) {
  const auto add_to = [&](SumKind kind) {
    return [&, kind](Binary term) {
      if (wanted.has(kind)) block.add(cell, kind, term);
    };
  };
  if (!wanted.is_weighted) {
    add_to(values_sum)(Binary::of(value));
    return for_each_part_of_product(Binary::of(value), Binary::of(value), add_to(squares_sum));
  }
  const auto real = static_cast<double>(value);
  // Only a final result may overflow.
  add_to(values_sum)(is_finite(real * weight) ? Binary::of(real * weight)
                                              : Binary::of((real * 0x1p-600) * (weight * 0x1p-600)).scaled(1200));
  add_to(weights_sum)(Binary::of(weight));
  for_each_part_of_product(Binary::of(real), Binary::of(weight), [&](Binary part) {
    add_to(products_sum)(part);
    for_each_part_of_product(part, Binary::of(real), add_to(squares_sum));
  });
}

// Which of the counts of values that are not finite a term belongs to.
SHARDRUN_HD inline int non_finite_class(double term) { return std::isnan(term) ? 0 : term > 0 ? 1 : 2; }

// The values that one lane takes: `count` of them, `step` apart.
struct Lane {
  Offsets first;
  Offsets step;
  Index count = 0;
};

class Lanes {
 public:
  Lanes(const CellTile& tile, Index depth) {
    for (int i = 0; i < tile.axes; ++i) {
      if (tile.axis[i].is_reduced() && (along_ < 0 || tile.axis[i].length >= tile.axis[along_].length)) along_ = i;
    }
    const Index length = along_ < 0 ? 1 : tile.axis[along_].length;
    across_ = ceil_div(length, depth);
    inner_ = along_ < 0 ? 1 : std::max<Index>(tile.axis[along_].step.value, 1);
    count_ = tile.values.size() / length * across_;
  }

  Index count() const { return count_; }

  // Neighbouring lanes take neighbouring values.
  SHARDRUN_HD Lane lane(const CellTile& tile, Index number) const {
    if (along_ < 0) return {tile.offsets_of(number), {}, 1};
    const TileAxis& axis = tile.axis[along_];
    const Index start = number / inner_ % across_;
    const Offsets first = tile.offsets_of(number / inner_ / across_ * inner_ + number % inner_, along_);
    return {first.moved(axis.step, start), Offsets{}.moved(axis.step, across_), ceil_div(axis.length - start, across_)};
  }

 private:
  int along_ = -1;
  Index across_ = 1;  // how many lanes share that axis
  Index inner_ = 1;
  Index count_ = 0;
};

// What a lane has gathered for one cell.
struct LaneTotal {
  Pair sums[sum_kinds];
  Index seen = 0;
  Index missing = 0;
  ExtremeKeys keys{no_index, no_index};
};

SHARDRUN_RARE inline void add_term(const CellBlock& block, Index cell, SumKind kind, double term) {
  block.add(cell, kind, Binary::of(term));
}

SHARDRUN_HD inline void flush(const LaneTotal& total, const CellBlock& block, Index cell) {
  const CellFormat& format = block.format;
  if (format.has_seen) shared_add(&block.at(cell, CellFormat::seen_word()), total.seen);
  if (total.missing > 0) shared_add(&block.at(cell, format.missing_word()), total.missing);
  SHARDRUN_UNROLL
  for (int kind = 0; kind < sum_kinds; ++kind) {
    if (total.sums[kind].high != 0) add_term(block, cell, static_cast<SumKind>(kind), total.sums[kind].high);
    if (total.sums[kind].low != 0) add_term(block, cell, static_cast<SumKind>(kind), total.sums[kind].low);
  }
  for (int side = 0; format.has_extremes && side < 2; ++side) {
    const std::int64_t key = side == 0 ? total.keys.least : total.keys.greatest;
    std::int64_t& best = block.at(cell, format.least_word() + side);
    // Every lane that may have beaten the cell's extreme does this, and locate_lane() runs after all of them.
    if (format.has_positions && key < best) block.at(cell, format.least_at_word() + side) = no_index;
    shared_min(&best, key);
  }
}

// blocks(cell) gives the cell's block, or null if it was given up, and turns `cell` into its number there.
template <class T, class Blocks>
SHARDRUN_HD void add_lane(const CellTile& tile, const TileTerms& terms, const Lane& lane, Blocks& blocks) {
  LaneTotal total;
  const CellBlock* block = nullptr;
  Index current = left_out;
  Index cell = 0;
  Offsets at = lane.first;
  for (Index i = 0; i <= lane.count; ++i, at = at.moved(lane.step, 1)) {
    if (const Index next = i < lane.count ? tile.cell_at(at) : left_out; next != current) {
      if (block != nullptr) flush(total, *block, cell);
      total = {};
      cell = current = next;
      block = next == left_out ? nullptr : blocks(cell);
    }
    if (block == nullptr) continue;
    const T value = tile.values.as<T>()[at.value];
    const double weight = tile.weights == nullptr ? 1 : tile.weights[at.weight];
    ++total.seen;
    if (tile.values.missing.is(value) || std::isnan(weight)) {
      ++total.missing;
      continue;
    }
    const auto keys = ExtremeKeys::of(value);
    total.keys = {std::min(total.keys.least, keys.least), std::min(total.keys.greatest, keys.greatest)};
    auto real = static_cast<double>(value);
    if (!is_finite(real)) {
      shared_add(&block->at(cell, block->format.non_finite_word() + non_finite_class(real * weight)), 1);
      real = 0;
    }
    if (!terms.is_plain) {
      add_in_integers(*block, cell, terms.wanted, real == 0 ? T{0} : value, weight);
      continue;
    }
    terms.for_each([&](SumKind kind, auto term_of) {
      const double term = term_of(real, weight);
      Pair tried = total.sums[kind];
      if (tried.try_add(term) == 0) {
        total.sums[kind] = tried;
      } else {
        add_term(*block, cell, kind, term);
      }
    });
  }
}

// Notes where the extremes that add_lane() has left in the cells first occur.
template <class T, class Blocks>
SHARDRUN_HD void locate_lane(const CellTile& tile, const Lane& lane, Blocks& blocks) {
  Offsets at = lane.first;
  for (Index i = 0; i < lane.count; ++i, at = at.moved(lane.step, 1)) {
    Index cell = tile.cell_at(at);
    const T value = tile.values.as<T>()[at.value];
    if (cell == left_out || tile.values.missing.is(value)) continue;
    if (tile.weights != nullptr && std::isnan(tile.weights[at.weight])) continue;
    const CellBlock* block = blocks(cell);
    const auto keys = ExtremeKeys::of(value);
    for (int side = 0; block != nullptr && side < 2; ++side) {
      if (block->at(cell, block->format.least_word() + side) == (side == 0 ? keys.least : keys.greatest))
        shared_min(&block->at(cell, block->format.least_at_word() + side), at.position);
    }
  }
}

// Blocks of 2^bits cells that are ready for a tile, in the device's memory.
struct BlockTable {
  const CellBlock* blocks;
  Index first;  // the number of the first
  int bits;

  SHARDRUN_HD const CellBlock* operator()(Index& cell) const {
    const CellBlock* block = &blocks[(cell >> bits) - first];
    cell &= (Index{1} << bits) - 1;
    return block->words == nullptr ? nullptr : block;
  }
};

template <class T, class Loops, class Blocks>
void add_by_lanes(Loops& loops, const CellTile& tile, const TileTerms& terms, Index depth, Blocks blocks) {
  const Lanes lanes(tile, depth);
  loops.for_each_scalar(lanes.count(),
                        [=] SHARDRUN_HD(Index number) { add_lane<T>(tile, terms, lanes.lane(tile, number), blocks); });
  if (!terms.wanted.needs.positions) return;
  loops.for_each_scalar(lanes.count(),
                        [=] SHARDRUN_HD(Index number) { locate_lane<T>(tile, lanes.lane(tile, number), blocks); });
}

// For a GPU.
struct AddTile {
  CellTile tile;
  TileTerms terms;
  BlockTable blocks;

  template <class Loops>
  void operator()(Loops& loops) const {
    // Deep lanes flush seldom, but there must be enough of them to fill the device.
    const Index depth = std::clamp<Index>(tile.values.size() >> 15, 16, 128);
    with_kernel_type(tile.values.type, [&]<class T>(T) { add_by_lanes<T>(loops, tile, terms, depth, blocks); });
  }
};

}  // namespace shardrun::cells
