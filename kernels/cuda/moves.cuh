// Carries the rows that changed cluster over to the exact sums.
#pragma once

#include <cooperative_groups.h>

#include "kernels/cuda/runtime.cuh"
#include "kernels/kmeans/model.hpp"

namespace shardrun::gpu {

// A list that threads append to in any order.
template <class Item>
struct List {
  Item* items;
  unsigned* count;

  __device__ void append(const Item& item) const {
    const auto active = cooperative_groups::coalesced_threads();
    const unsigned first = active.thread_rank() == 0 ? atomicAdd(count, active.size()) : 0;
    items[active.shfl(first, 0) + active.thread_rank()] = item;
  }
};

__device__ inline void relabel(const Batch& batch, const List<Move>& moves, Index row, Label label) {
  const Label from = batch.labels[row];
  if (from == label) return;
  batch.labels[row] = label;
  moves.append({static_cast<std::int32_t>(row), from});
}

// Shared memory has no 64-bit atomic addition, but two 32-bit ones make one.
__device__ inline void add_in_block(std::int64_t* word, std::int64_t value) {
  auto* halves = reinterpret_cast<unsigned*>(word);
  const auto low = static_cast<unsigned>(value);
  const unsigned high = static_cast<unsigned>(value >> 32) + (atomicAdd(halves, low) > ~low ? 1 : 0);
  if (high != 0) atomicAdd(halves + 1, high);
}

inline constexpr int move_threads = 1024;

// Each row of the grid takes `slice` columns, where one past the last column stands for the cluster's size.
// With InBlock, a block first sums its slice in shared memory.
template <class T, bool InBlock>
__global__ void __launch_bounds__(move_threads)
    moves_kernel(Batch batch, List<Move> moves, ClusterSums sums, int slice) {
  extern __shared__ std::int64_t local[];
  const int limbs = sums.format.limbs;
  const int local_words = InBlock ? sums.k * limbs * slice : 0;
  const Index first_column = Index{blockIdx.y} * slice;
  const auto shared_word = [&](Label label, int limb, Index column) {
    return column == sums.columns ? sums.sizes() + label : sums.sums_of(label) + limb * sums.columns + column;
  };

  const unsigned count = *moves.count;
  const unsigned rows_per_step = move_threads / slice;
  if (thread_index() == 0 && blockIdx.y == 0) shared_add(sums.moved(), count);
  if (blockIdx.x * rows_per_step >= count) return;
  for (int i = static_cast<int>(threadIdx.x); i < local_words; i += move_threads) local[i] = 0;
  __syncthreads();

  const int offset = static_cast<int>(threadIdx.x) % slice;
  const Index column = first_column + offset;
  const bool active = column <= sums.columns && threadIdx.x / slice < rows_per_step;
  for (unsigned i = blockIdx.x * rows_per_step + threadIdx.x / slice; active && i < count;
       i += gridDim.x * rows_per_step) {
    const Move move = moves.items[i];
    const Label to = batch.labels[move.row];
    const auto add = [&](Label label, int limb, std::int64_t digit) {
      InBlock ? add_in_block(&local[(label * limbs + limb) * slice + offset], digit)
              : shared_add(shared_word(label, limb, column), digit);
    };
    const auto transfer = [&](int limb, std::int64_t digit) {
      add(to, limb, digit);
      if (move.from != no_label) add(move.from, limb, -digit);
    };
    column == sums.columns ? transfer(0, 1)
                           : sums.format.split(batch.rows.as<T>()[move.row * sums.columns + column], transfer);
  }

  __syncthreads();
  for (int i = static_cast<int>(threadIdx.x); i < local_words; i += move_threads) {
    if (local[i] != 0)
      shared_add(shared_word(i / slice / limbs, i / slice % limbs, first_column + i % slice), local[i]);
  }
}

template <class T>
void apply_moves(const Stream& stream, const Batch& batch, const List<Move>& moves, const ClusterSums& sums) {
  constexpr Index shared_bytes = 160 << 10;
  constexpr Index sector_columns = 32 / sizeof(T);
  const Index columns = sums.columns + 1;
  const Index column_bytes = Index{8} * sums.k * sums.format.limbs;
  const Index fitting = std::min<Index>(shared_bytes / column_bytes, 256);
  const bool in_block = fitting >= std::min(columns, sector_columns);
  const Index widest = in_block ? fitting : 256;
  const Index slice = columns <= widest
                          ? columns
                          : std::min(widest / sector_columns * sector_columns,
                                     round_up(ceil_div(columns, ceil_div(columns, widest)), sector_columns));
  const auto kernel = in_block ? moves_kernel<T, true> : moves_kernel<T, false>;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes), "sizing a kernel");
  const std::size_t used_bytes = in_block ? slice * column_bytes : 0;
  const Index slices = ceil_div(columns, slice);
  const Index blocks = std::max<Index>(1, stream.resident_blocks(kernel, move_threads, used_bytes) / slices);
  stream.launch(kernel, dim3(blocks, slices), move_threads, used_bytes, batch, moves, sums, static_cast<int>(slice));
}

}  // namespace shardrun::gpu
