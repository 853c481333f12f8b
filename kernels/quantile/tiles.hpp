// The kernels that turn a tile of values into keys and cells.
#pragma once

#include "kernels/cells/tile.hpp"
#include "kernels/quantile/order.hpp"

namespace shardrun::quantile {

// The keys of some lines of values, one line after another.
struct MakeKeys {
  View values;  // from the first of them on
  Index lines = 1;
  Index line_stride = 0;
  Index length = 0;
  Index stride = 1;
  void* keys = nullptr;

  template <class Loops>
  void operator()(Loops& loops) const {
    with_kernel_type(values.type, [&]<class T>(T) { run<T>(loops); });
  }

  template <class T, class Loops>
  void run(Loops& loops) const {
    const MakeKeys self = *this;
    const T* from = values.as<T>();
    auto* to = static_cast<Key<T>*>(keys);
    if ((length == 1 || stride == 1) && (lines == 1 || line_stride == length))
      return loops.for_each(lines * length,
                            [=] SHARDRUN_HD(Index i) { to[i] = sort_key(from[i], self.values.missing); });
    // A CPU takes several lines at each step, since those may share a line of its cache.
    constexpr Index band = Loops::run_bytes / 16;
    loops.for_each_cell(ceil_div(lines, band), length, [=] SHARDRUN_HD(Index number, Index step) {
      for (Index line = number * band; line < std::min(self.lines, (number + 1) * band); ++line)
        to[line * self.length + step] =
            sort_key(from[line * self.line_stride + step * self.stride], self.values.missing);
    });
  }
};

// The cell of each value of a tile, or left_out if it has none below `most`.
struct NumberCells {
  cells::CellTile tile;
  Index most = no_index;
  std::int32_t* numbers = nullptr;
  double* weights = nullptr;  // if not null, it takes each value's weight

  template <class Loops>
  void operator()(Loops& loops) const {
    constexpr Index piece = Loops::run_bytes > 16 ? 1024 : 1;
    const NumberCells self = *this;
    const auto along = static_cast<int>(
        std::ranges::max_element(tile.axis, tile.axis + tile.axes, {}, &cells::TileAxis::length) - tile.axis);
    const Index length = tile.axis[along].length;
    loops.for_each_cell(tile.values.size() / length, ceil_div(length, piece), [=] SHARDRUN_HD(Index line, Index part) {
      const cells::Offsets step = self.tile.axis[along].step;
      cells::Offsets at = self.tile.offsets_of(line, along).moved(step, part * piece);
      for (Index i = part * piece; i < std::min(length, (part + 1) * piece); ++i, at = at.moved(step, 1))
        self.number(at);
    });
  }

  SHARDRUN_HD void number(const cells::Offsets& at) const {
    const Index cell = tile.cell_at(at);
    if (weights != nullptr) weights[at.value] = tile.weights[at.weight];
    numbers[at.value] = cell < most ? static_cast<std::int32_t>(cell) : cells::left_out;
  }
};

}  // namespace shardrun::quantile
