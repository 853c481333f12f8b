// Puts a tile in an output: each value is rounded once to its type or refused, and a missing one becomes its fill
// value.
#pragma once

#include "kernels/backend.hpp"
#include "kernels/output.hpp"

namespace shardrun::elementwise {

template <class T, class Loops>
void put(Loops& loops, const View& tile, const Output& out) {
  const T* values = tile.as<T>();
  const Missing missing = tile.missing;
  if (is_float_v<T> && out.type == tile.type) {
    return loops.for_each(
        tile.size(), [=] SHARDRUN_HD(Index i) { out.as<T>()[i] = is_nan(values[i]) ? fill_value<T>() : values[i]; });
  }
  using Exact = std::conditional_t<is_float_v<T>, double, T>;
  loops.for_each_scalar(tile.size(), [=] SHARDRUN_HD(Index i) {
    missing.is(values[i]) ? out.put_missing(i) : out.put(i, static_cast<Exact>(values[i]));
  });
}

struct Put {
  View tile;
  Output out;

  template <class Loops>
  void operator()(Loops& loops) const {
    with_kernel_type(tile.type, [&]<class T>(T) { put<T>(loops, tile, out); });
  }
};

}  // namespace shardrun::elementwise
