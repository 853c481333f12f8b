// A stable counting sort of a batch by label. It takes three short launches, where a radix sort takes ten.
#pragma once

#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#include "kernels/cuda/runtime.cuh"
#include "kernels/kmeans/training.hpp"

namespace shardrun::gpu {

// Rows of no weight sort last, under the label k.
__device__ inline int sort_key(const SortedBatch& batch, Index slot, int k) {
  return batch.rows.weights[slot] > 0 ? batch.matches[slot].nearest : k;
}

// A block takes a tile of rows, one a thread.
struct CountingSort {
  static constexpr int tile_rows = 1024;
  static constexpr int keys_a_thread = 5;
  static constexpr int most_keys = keys_a_thread * tile_rows;

  SortedBatch batch;
  int k;
  int tiles;
  int* counts;  // for each key and tile: its rows in that tile, and later those in the earlier tiles
  int* totals;  // for each key
  int* ranks;   // for each row, how many before it in its tile have its key

  static Index bytes(Index rows, Index k) { return 4 * ((k + 1) * (ceil_div(rows, tile_rows) + 1) + rows); }

  static CountingSort at(int* memory, const SortedBatch& batch, int k) {
    const auto tiles = static_cast<int>(ceil_div(batch.rows.count, tile_rows));
    int* totals = memory + Index{k + 1} * tiles;
    return {.batch = batch, .k = k, .tiles = tiles, .counts = memory, .totals = totals, .ranks = totals + k + 1};
  }

  __device__ static Index slot() { return Index{blockIdx.x} * tile_rows + threadIdx.x; }
  __device__ int& count(int key, unsigned tile) const { return counts[Index{key} * tiles + tile]; }
};

static __global__ void __launch_bounds__(CountingSort::tile_rows) count_keys_kernel(CountingSort sort) {
  __shared__ int counts[CountingSort::most_keys];
  const int thread = static_cast<int>(threadIdx.x);
  const bool has_row = CountingSort::slot() < sort.batch.rows.count;
  const int key = has_row ? sort_key(sort.batch, CountingSort::slot(), sort.k) : -1;
  for (int i = thread; i <= sort.k; i += CountingSort::tile_rows) counts[i] = 0;
  const unsigned equals = __match_any_sync(whole_warp, key);
  const int leader = __ffs(static_cast<int>(equals)) - 1;
  int before = 0;
  // The warps count in turn, which keeps the rows of a key in order.
  for (int turn = 0; turn < CountingSort::tile_rows / warp_size; ++turn) {
    __syncthreads();
    if (turn == thread / warp_size && lane_index() == leader && has_row) {
      before = counts[key];
      counts[key] = before + __popc(equals);
    }
  }
  __syncthreads();
  const int rank = __shfl_sync(whole_warp, before, leader) + __popc(equals & ((1U << lane_index()) - 1));
  if (has_row) sort.ranks[CountingSort::slot()] = rank;
  for (int i = thread; i <= sort.k; i += CountingSort::tile_rows) sort.count(i, blockIdx.x) = counts[i];
}

// A warp takes a key.
static __global__ void __launch_bounds__(block_threads) scan_tiles_kernel(CountingSort sort) {
  using Scan = cub::WarpScan<int>;
  __shared__ Scan::TempStorage storage[block_threads / warp_size];
  const auto key = static_cast<int>(thread_index() / warp_size);
  if (key > sort.k) return;
  int total = 0;
  for (int first = 0; first < sort.tiles; first += warp_size) {
    const int tile = first + lane_index();
    int before = 0;
    int all = 0;
    Scan(storage[threadIdx.x / warp_size]).ExclusiveSum(tile < sort.tiles ? sort.count(key, tile) : 0, before, all);
    if (tile < sort.tiles) sort.count(key, tile) = total + before;
    total += all;
  }
  sort.totals[key] = total;
}

// Every block scans the totals for itself, which saves a launch.
static __global__ void __launch_bounds__(CountingSort::tile_rows) place_rows_kernel(CountingSort sort) {
  using Scan = cub::BlockScan<int, CountingSort::tile_rows, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  __shared__ int starts[CountingSort::most_keys];
  const int first = static_cast<int>(threadIdx.x) * CountingSort::keys_a_thread;
  int mine[CountingSort::keys_a_thread];
  for (int i = 0; i < CountingSort::keys_a_thread; ++i) mine[i] = first + i <= sort.k ? sort.totals[first + i] : 0;
  Scan(storage).ExclusiveSum(mine, mine);
  for (int i = 0; i < CountingSort::keys_a_thread; ++i) {
    starts[first + i] = mine[i];
    if (blockIdx.x == 0 && first + i <= sort.k) sort.batch.starts[first + i] = mine[i];
  }
  __syncthreads();
  const Index slot = CountingSort::slot();
  if (slot >= sort.batch.rows.count) return;
  const int key = sort_key(sort.batch, slot, sort.k);
  sort.batch.slots[starts[key] + sort.count(key, blockIdx.x) + sort.ranks[slot]] = static_cast<int>(slot);
}

}  // namespace shardrun::gpu
