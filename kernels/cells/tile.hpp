// A tile of values, and the cell of the result to which each belongs.
//
// A cell is one value of each statistic: a group, and an index along the axes that are kept. Cells are numbered within
// the box of cells that is being computed, group by group.
#pragma once

#include "kernels/cells/magnitudes.hpp"

namespace shardrun::cells {

inline constexpr int most_tile_axes = 8;
// A tile gives one cell at most this many values.
inline constexpr Index most_tile_steps = Index{1} << 20;
// In place of a cell or a group: the key is missing, or its group lies outside the box.
inline constexpr std::int32_t left_out = -1;

// Where a value and what belongs to it lie, or the distance from one value to the next.
struct Offsets {
  Index value = 0;
  Index cell = 0;  // within its group
  Index key = 0;
  Index weight = 0;
  Index position = 0;  // in the row-major order of the whole array's reduced axes

  SHARDRUN_HD Offsets moved(const Offsets& step, Index times) const {
    return {value + times * step.value, cell + times * step.cell, key + times * step.key, weight + times * step.weight,
            position + times * step.position};
  }
  bool operator==(const Offsets&) const = default;
};

struct TileAxis {
  Index length = 1;
  Offsets step;

  SHARDRUN_HD bool is_reduced() const { return step.cell == 0; }
  SHARDRUN_HD bool has_keys() const { return step.key != 0; }
};

struct CellTile {
  View values;  // in the row-major order of the axes
  // The outermost comes first. Neighbours that act as one axis are merged, and only a lone axis has length one.
  int axes = 1;
  TileAxis axis[most_tile_axes];
  Offsets first;

  const std::int32_t* groups = nullptr;  // of each key, counted within the box, or left_out; null without a key
  Index group_cells = 0;                 // how many cells each group has in the box
  const double* weights = nullptr;       // finite and not negative, or NaN where missing; null without weights
  Magnitudes weight_range;

  // Every cell of the tile lies from the first of these up to the second.
  Index cells_begin = 0;
  Index cells_end = 0;

  // Of the value with this number in the row-major order of all the axes but `skipped`.
  SHARDRUN_HD Offsets offsets_of(Index number, int skipped = -1) const {
    Offsets at = first;
    for (int i = axes - 1; i >= 0 && number > 0; --i) {
      if (i == skipped) continue;
      at = at.moved(axis[i].step, number % axis[i].length);
      number /= axis[i].length;
    }
    return at;
  }

  // Or left_out.
  SHARDRUN_HD Index cell_at(const Offsets& at) const {
    if (groups == nullptr) return at.cell;
    return groups[at.key] == left_out ? left_out : groups[at.key] * group_cells + at.cell;
  }

  // The most values that one cell gets.
  Index steps() const {
    Index count = 1;
    for (int i = 0; i < axes; ++i) count *= axis[i].is_reduced() ? axis[i].length : 1;
    return count;
  }
};

}  // namespace shardrun::cells
