// The CPU's loop for sums of squares, in the order that kernels/sos.hpp fixes.
#pragma once

#include "kernels/cpu/simd.hpp"
#include "kernels/sos.hpp"

namespace shardrun::cpu {

template <int Lanes, class T>
void sos_rows(const RowSquares<T> squares) {
  const Index width = squares.tile.columns;
  for (Index row = 0; row < squares.tile.rows; ++row) {
    const T* values = squares.tile.template as<T>() + row * width;
    double sums[Lanes]{};
    Index column = 0;
    for (; column + Lanes <= width; column += Lanes) {
#pragma GCC unroll 1
      for (int lane = 0; lane < Lanes; ++lane) sums[lane] += squares.square(values[column + lane]);
    }
    for (int lane = 0; column + lane < width; ++lane) sums[lane] += squares.square(values[column + lane]);
#pragma GCC unroll 5
    for (int half = Lanes / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
    }
    squares.finish(row, sums[0]);
  }
}

template <class T, int Lanes = 32>
void sos(const RowSquares<T>& squares) {
  if constexpr (Lanes > 1) {
    if (sos_lanes(squares.tile.columns) < Lanes) return sos<T, Lanes / 2>(squares);
  }
  with_simd([&](auto) { sos_rows<Lanes>(squares); });
}

}  // namespace shardrun::cpu
