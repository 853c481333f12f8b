// Each row's sum of squares, a column at a time. Every launch reads with a stride and rewrites all the sums.
#pragma once

#include "bench/baselines/trial.cuh"
#include "kernels/sos.hpp"

namespace shardrun::bench {

static __global__ void add_squares(const float* column, Index rows, Index width, float* sums) {
  const Index row = gpu::thread_index();
  if (row < rows) sums[row] += column[row * width] * column[row * width];
}

inline void compare_sos(Trial& trial) {
  constexpr Index width = 32;
  const View tile = trial.matrix(width);
  std::vector<float> wanted(tile.rows);
  for (Index i = 0; i < tile.size(); ++i) wanted[i / width] += trial.on_host()[i] * trial.on_host()[i];
  const Index bytes = tile.bytes() + 4 * tile.rows;
  trial.time_shardrun("Sum of squares, 32 columns", bytes, wanted,
                      [&] { trial.backend().run(SumSquares{tile, false, trial.output()}); });
  trial.time("a column at a time", bytes, wanted, [&] {
    trial.backend().fill(trial.results(), 0, 4 * tile.rows);
    for (Index column = 0; column < width; ++column) {
      trial.stream().launch(add_squares, gpu::blocks_for(tile.rows), gpu::block_threads, 0, trial.values() + column,
                            tile.rows, width, trial.results());
    }
  });
}

}  // namespace shardrun::bench
