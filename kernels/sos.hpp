// The algebra of a row's sum of squares.
//
// The order of additions depends on the width alone. Lane j of sos_lanes(width) adds the squares of columns
// j, j + lanes, ... in turn; then the upper half of the lanes is added to the lower half until one is left.
#pragma once

#include "kernels/folds.hpp"

namespace shardrun {

// Up to here a lane makes at most 512 additions, which keeps the relative error below 6e-14.
inline constexpr Index sos_max_width = 16384;

constexpr int sos_lanes(Index width) {
  const Index per_lane = width <= 32 ? 4 : 8;
  return static_cast<int>(std::min<std::uint64_t>(32, std::bit_ceil<std::uint64_t>(ceil_div(width, per_lane))));
}

template <class T>
struct RowSquares {
  using Value = T;

  View tile;
  bool whole;  // the values are integers, whatever T is, and their sums must be exact
  Output out;

  SHARDRUN_HD double square(T value) const {
    // A missing float is a NaN already.
    const double wide = !is_float_v<T> && tile.missing.is(value) ? not_a_number : static_cast<double>(value);
    return wide * wide;
  }

  SHARDRUN_HD void finish(Index row, double sum) const {
    if (!whole && out.type == Type::f64 && is_trusted(sum)) {
      out.as<double>()[row] = sum;
    } else {
      finish_with_care(*this, row, sum);
    }
  }

 private:
  // Near the ends of the range, squares may have underflowed or overflowed.
  SHARDRUN_HD static bool is_trusted(double sum) {
    return sum < infinity && (sizeof(T) == 4 || sum == 0 || sum > 0x1p-960);
  }

  SHARDRUN_RARE static void finish_with_care(RowSquares self, Index row, double sum) {
    if (std::isnan(sum) && (self.whole || is_float(self.out.type))) return self.out.put_missing(row);
    if (self.whole && sum < 0x1p53) return self.out.put(row, static_cast<Index>(sum));
    if (!self.whole && is_float(self.out.type) && is_trusted(sum)) return self.out.put(row, sum);
    finish_exactly(self, row);
  }

  SHARDRUN_RARE static void finish_exactly(RowSquares self, Index row) {
    ExactSquares squares;
    const T* values = self.tile.template as<T>() + row * self.tile.columns;
    for (Index column = 0; column < self.tile.columns; ++column) {
      if (self.tile.missing.is(values[column])) return self.out.put_missing(row);
      Squares<T>::add_slowly(squares, values[column]);
    }
    Summary::write_total(squares, self.out, row);
  }
};

// For rows of at most sos_max_width.
struct SumSquares {
  View tile;
  bool whole;  // the values were integers
  Output out;

  template <class Loops>
  void operator()(Loops& loops) const {
    with_kernel_type(tile.type, [&]<class T>(T) { loops.sos(RowSquares<T>{tile, whole, out}); });
  }
};

}  // namespace shardrun
