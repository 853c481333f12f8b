// Carries the rows that changed cluster over to the exact sums.
#pragma once

#include "kernels/cuda/kmeans/lists.cuh"

namespace shardrun::gpu {

inline constexpr int move_threads = 1024;
inline constexpr int move_depth = 4;  // moves that a thread has in flight

// A block's view of the sums for some columns. One past the last column stands for the weight, if there is one.
// With InBlock, it sums them in shared memory first. That has no 64-bit atomic addition, but two 32-bit ones make one.
template <bool InBlock>
struct SliceOfSums {
  ClusterSums sums;
  Index first_column;
  int width;
  unsigned* local;  // the low halves, the high halves, and the sizes

  __device__ int words() const { return sums.k * sums.format.limbs * width; }

  __device__ std::int64_t* shared_word(Label label, int limb, int offset) const {
    const Index column = first_column + offset;
    return column == sums.columns ? sums.weight_limbs(label) + limb
                                  : sums.sums_of(label) + limb * sums.columns + column;
  }

  __device__ void add(Label label, int limb, int offset, std::int64_t digit) const {
    if constexpr (InBlock) {
      unsigned* word = local + (limb * sums.k + label) * width + offset;
      const auto low = static_cast<unsigned>(digit);
      const unsigned carry = low != 0 && atomicAdd(word, low) > ~low ? 1 : 0;
      if (const unsigned high = static_cast<unsigned>(digit >> 32) + carry; high != 0) atomicAdd(word + words(), high);
    } else {
      shared_add(shared_word(label, limb, offset), digit);
    }
  }

  __device__ void count(Label label, int change) const {
    if constexpr (InBlock) {
      atomicAdd(local + 2 * words() + label, static_cast<unsigned>(change));
    } else {
      shared_add(sums.sizes() + label, change);
    }
  }

  __device__ void clear() const {
    for (int i = static_cast<int>(threadIdx.x); i < 2 * words() + sums.k; i += move_threads) local[i] = 0;
    __syncthreads();
  }

  __device__ void flush() const {
    __syncthreads();
    for (int i = static_cast<int>(threadIdx.x); i < words(); i += move_threads) {
      const auto word = static_cast<std::int64_t>((std::uint64_t{local[words() + i]} << 32) | local[i]);
      if (word != 0) shared_add(shared_word(i / width % sums.k, i / width / sums.k, i % width), word);
    }
    for (int i = static_cast<int>(threadIdx.x); i < sums.k; i += move_threads) {
      if (const auto change = static_cast<int>(local[2 * words() + i]); change != 0)
        shared_add(sums.sizes() + i, change);
    }
  }
};

// Each row of the grid takes `width` columns. `Limbs` is the count of limbs, or zero for any count and any format.
template <class T, bool InBlock, int Limbs>
__global__ void __launch_bounds__(move_threads) moves_kernel(Batch batch, Lists lists, ClusterSums sums, int width) {
  extern __shared__ unsigned local[];
  const SliceOfSums<InBlock> slice{sums, Index{blockIdx.y} * width, width, local};
  if (InBlock) slice.clear();

  const int offset = static_cast<int>(threadIdx.x) % width;
  const int step = move_threads / width;
  const Index column = slice.first_column + offset;
  const bool active = column < sums.columns + (sums.weighted ? 1 : 0) && threadIdx.x < step * width;
  for (int segment = static_cast<int>(blockIdx.x); active && segment < lists.segments;
       segment += static_cast<int>(gridDim.x)) {
    const int count = lists.move_counts[segment];
    if (threadIdx.x == 0 && blockIdx.y == 0 && count > 0) shared_add(sums.moved(), count);
    for (int first = static_cast<int>(threadIdx.x) / width; first < count; first += move_depth * step) {
      Move moves[move_depth];
      double values[move_depth];
#pragma unroll
      for (int i = 0; i < move_depth; ++i)
        moves[i] = lists.moves[segment * lists.capacity + std::min(first + i * step, count - 1)];
#pragma unroll
      for (int i = 0; i < move_depth; ++i)
        values[i] = column < sums.columns ? batch.rows.as<T>()[moves[i].row * sums.columns + column] : 1;
#pragma unroll
      for (int i = 0; i < move_depth; ++i) {
        if (first + i * step >= count) break;
        const Move move = moves[i];
        const auto transfer = [&](int limb, std::int64_t digit) {
          slice.add(move.to, limb, offset, digit);
          if (move.from != no_label) slice.add(move.from, limb, offset, -digit);
        };
        if (sums.weighted) values[i] *= batch.weights[move.row];
        if constexpr (Limbs == 0) sums.format.split(values[i], transfer);
#pragma unroll
        for (int limb = Limbs - 1; limb >= 0; --limb) transfer(limb, sums.format.take_digit(values[i], limb));
        if (column != 0) continue;
        slice.count(move.to, 1);
        if (move.from != no_label) slice.count(move.from, -1);
      }
    }
  }
  if (InBlock) slice.flush();
}

template <class T>
void apply_moves(const Stream& stream, const Batch& batch, const Lists& lists, const ClusterSums& sums) {
  constexpr Index sector_columns = 32 / sizeof(T);
  const Index columns = sums.columns + (sums.weighted ? 1 : 0);
  const Index column_bytes = Index{8} * sums.k * sums.format.limbs;
  const Index size_bytes = Index{4} * sums.k;
  const Index fitting = std::min<Index>((stream.shared_bytes - size_bytes) / column_bytes, 256);
  // Few rows would not pay for clearing and flushing shared memory.
  const bool in_block = fitting >= std::min(columns, sector_columns) && batch.rows.rows > 32 * Index{sums.k};
  const Index most = in_block ? fitting : 256;
  const Index slices = columns <= most ? 1 : ceil_div(columns, most / sector_columns * sector_columns);
  const Index width = slices == 1 ? columns : round_up(ceil_div(columns, slices), sector_columns);

  const bool two_limbs = sums.format.limbs == 2 && sums.format.splits_by_rounding();
  const auto kernel =
      !in_block ? moves_kernel<T, false, 0> : (two_limbs ? moves_kernel<T, true, 2> : moves_kernel<T, true, 0>);
  const std::size_t shared_bytes = in_block ? width * column_bytes + size_bytes : 0;
  stream.allow_all_shared_memory(kernel);
  const Index blocks =
      std::clamp<Index>(stream.resident_blocks(kernel, move_threads, shared_bytes) / slices, 1, lists.segments);
  stream.launch(kernel, dim3(blocks, slices), move_threads, shared_bytes, batch, lists, sums, static_cast<int>(width));
}

}  // namespace shardrun::gpu
