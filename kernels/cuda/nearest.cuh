// The nearest centroid by the definition itself, in float64, tiled like a matrix product.
#pragma once

#include "kernels/cuda/moves.cuh"

namespace shardrun::gpu {

// A block meets 64 rows with 64 centroids, 16 columns a step. A thread has 4 of the rows and 4 of the centroids.
inline constexpr int nearest_tile = 64;
inline constexpr int nearest_side = 16;
inline constexpr int nearest_share = nearest_tile / nearest_side;

template <class T>
__global__ void __launch_bounds__(block_threads) nearest_kernel(Batch batch, Model model, List<Move> moves) {
  __shared__ double row_tile[nearest_side][nearest_tile + 1];
  __shared__ double centroid_tile[nearest_side][nearest_tile + 1];
  const int across = static_cast<int>(threadIdx.x) % nearest_side;
  const int down = static_cast<int>(threadIdx.x) / nearest_side;
  const Index first_row = Index{blockIdx.x} * nearest_tile;

  double best[nearest_share]{infinity, infinity, infinity, infinity};
  Label nearest[nearest_share]{no_label, no_label, no_label, no_label};
  for (Label first_label = 0; first_label < model.k; first_label += nearest_tile) {
    double sums[nearest_share][nearest_share]{};
    for (Index first_column = 0; first_column < model.columns; first_column += nearest_side) {
      const Index column = std::min(first_column + across, model.columns - 1);
      __syncthreads();
      for (int i = down; i < nearest_tile; i += nearest_side) {
        const Index row = std::min(first_row + i, batch.rows.rows - 1);
        row_tile[across][i] = model.metric.place(batch.rows.as<T>()[row * model.columns + column]);
        centroid_tile[across][i] =
            model.metric.place(model.centroids[std::min(first_label + i, model.k - 1) * model.columns + column]);
      }
      __syncthreads();
      const int steps = static_cast<int>(std::min<Index>(nearest_side, model.columns - first_column));
      for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < nearest_share; ++i) {
#pragma unroll
          for (int j = 0; j < nearest_share; ++j) {
            sums[i][j] = add_squared_difference(sums[i][j], row_tile[step][down + i * nearest_side],
                                                centroid_tile[step][across + j * nearest_side]);
          }
        }
      }
    }
    // Places beyond k repeat the last centroid, and lose the tie to it.
#pragma unroll
    for (int i = 0; i < nearest_share; ++i) {
#pragma unroll
      for (int j = 0; j < nearest_share; ++j) {
        if (sums[i][j] < best[i]) {
          best[i] = sums[i][j];
          nearest[i] = first_label + across + j * nearest_side;
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < nearest_share; ++i) {
#pragma unroll
    for (int half = nearest_side / 2; half > 0; half /= 2) {
      const double other = __shfl_xor_sync(whole_warp, best[i], half);
      const Label label = __shfl_xor_sync(whole_warp, nearest[i], half);
      if (other < best[i] || (other == best[i] && label < nearest[i])) {
        best[i] = other;
        nearest[i] = label;
      }
    }
    const Index row = first_row + down + i * nearest_side;
    if (across == 0 && row < batch.rows.rows) relabel(batch, moves, row, nearest[i]);
  }
}

}  // namespace shardrun::gpu
