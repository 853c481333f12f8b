// Carries the rows that changed cluster over to the exact sums.
#pragma once

#include "kernels/cuda/kmeans/lists.cuh"

namespace shardrun::gpu {

inline constexpr int move_threads = 1024;
inline constexpr int move_depth = 2;    // moves that a thread has in flight
inline constexpr int move_columns = 4;  // columns that a thread takes of each

// How a block's threads share a slice of columns: `lanes` threads take a move, and lane l has columns l, l + lanes...
// In shared memory, neighbouring moves use different copies of the sums, which keeps them out of each other's banks.
struct MoveShape {
  int lanes;
  int copies;
  int first_slice = 0;  // of this launch

  SHARDRUN_HD int width() const { return lanes * move_columns; }
  __device__ Index first_column() const { return (Index{first_slice} + blockIdx.y) * width(); }
};

// One past the last column stands for the weight, if there is one.
__device__ inline std::int64_t* word_of(const ClusterSums& sums, Label label, int limb, Index column) {
  return column == sums.columns ? sums.weight_limbs(label) + limb : sums.sums_of(label) + limb * sums.columns + column;
}

// Sums a slice in shared memory first. That has no 64-bit atomic addition, but two 32-bit ones make one.
class SliceInBlock {
 public:
  __device__ SliceInBlock(const ClusterSums& sums, MoveShape shape, unsigned* memory)
      : sums_(sums),
        shape_(shape),
        memory_(memory),
        span_(shape.lanes * shape.copies),
        words_(sums.k * sums.format.limbs * move_columns * span_),
        mine_(memory + threadIdx.x % span_) {
    for (int i = static_cast<int>(threadIdx.x); i < 2 * words_ + sums.k * shape.copies; i += move_threads)
      memory[i] = 0;
    __syncthreads();
  }

  __device__ void add(Label label, int limb, int j, Index /*column*/, std::int64_t digit) const {
    unsigned* word = mine_ + ((limb * move_columns + j) * sums_.k + label) * span_;
    const auto low = static_cast<unsigned>(digit);
    atomicAdd(word + words_, static_cast<unsigned>(digit >> 32) + (atomicAdd(word, low) > ~low ? 1 : 0));
  }

  __device__ void count(Label label, int change) const {
    atomicAdd(memory_ + 2 * words_ + label * shape_.copies + (threadIdx.x / shape_.lanes & (shape_.copies - 1)),
              static_cast<unsigned>(change));
  }

  __device__ void flush() const {
    __syncthreads();
    for (int i = static_cast<int>(threadIdx.x); i < words_ / shape_.copies; i += move_threads) {
      const int row = i / shape_.lanes;
      std::uint64_t word = 0;
      for (int at = row * span_ + i % shape_.lanes; at < (row + 1) * span_; at += shape_.lanes)
        word += (std::uint64_t{memory_[words_ + at]} << 32) | memory_[at];
      if (word == 0) continue;
      const int plane = row / sums_.k;
      const Index column = shape_.first_column() + plane % move_columns * shape_.lanes + i % shape_.lanes;
      shared_add(word_of(sums_, row % sums_.k, plane / move_columns, column), static_cast<std::int64_t>(word));
    }
    for (int i = static_cast<int>(threadIdx.x); i < sums_.k * shape_.copies; i += move_threads) {
      if (const auto change = static_cast<int>(memory_[2 * words_ + i]); change != 0)
        shared_add(sums_.sizes() + i / shape_.copies, change);
    }
  }

 private:
  const ClusterSums& sums_;
  MoveShape shape_;
  unsigned* memory_;  // the low halves, the high halves, and the sizes
  int span_;
  int words_;
  unsigned* mine_;
};

// For sums too large for that, on which threads seldom meet.
class SliceInPlace {
 public:
  __device__ SliceInPlace(const ClusterSums& sums, MoveShape /*shape*/, unsigned* /*memory*/) : sums_(sums) {}

  __device__ void add(Label label, int limb, int /*j*/, Index column, std::int64_t digit) const {
    shared_add(word_of(sums_, label, limb, column), digit);
  }
  __device__ void count(Label label, int change) const { shared_add(sums_.sizes() + label, change); }
  __device__ void flush() const {}

 private:
  const ClusterSums& sums_;
};

// Each row of the grid takes a slice. `Limbs` is the count of limbs, or zero for any count and any format.
template <class T, class Slice, int Limbs>
__global__ void __launch_bounds__(move_threads)
    moves_kernel(Batch batch, Lists lists, const __grid_constant__ ClusterSums sums, MoveShape shape) {
  extern __shared__ unsigned local[];
  const Slice slice(sums, shape, local);
  const int step = move_threads / shape.lanes;
  const Index first_column = shape.first_column() + threadIdx.x % shape.lanes;
  // How many of this thread's columns are values, and how many are values or the weight.
  const auto columns_below = [&](Index end) {
    return static_cast<int>(std::clamp<Index>(ceil_div(end - first_column, shape.lanes), 0, move_columns));
  };
  const int value_count = columns_below(sums.columns);
  const int term_count = threadIdx.x < step * shape.lanes ? columns_below(sums.columns + (sums.weighted ? 1 : 0)) : 0;

  for (int segment = static_cast<int>(blockIdx.x); term_count > 0 && segment < lists.segments;
       segment += static_cast<int>(gridDim.x)) {
    const int count = lists.move_counts[segment];
    const Move* listed = lists.moves + segment * lists.capacity;
    if (threadIdx.x == 0 && first_column == 0 && count > 0) shared_add(sums.moved(), count);
    for (int first = static_cast<int>(threadIdx.x) / shape.lanes; first < count; first += move_depth * step) {
      Move moves[move_depth];
      T values[move_depth][move_columns];
#pragma unroll
      for (int i = 0; i < move_depth; ++i) moves[i] = listed[std::min(first + i * step, count - 1)];
#pragma unroll
      for (int i = 0; i < move_depth; ++i) {
        const T* row = batch.rows.as<T>() + moves[i].row * sums.columns + first_column;
#pragma unroll
        for (int j = 0; j < move_columns; ++j) values[i][j] = j < value_count ? row[j * shape.lanes] : 1;
      }
#pragma unroll
      for (int i = 0; i < move_depth; ++i) {
        if (first + i * step >= count) break;
        const double weight = batch.weight(moves[i].row);
        // The digits of a negated value are the negated digits, so a row takes back exactly what it brought.
        const auto carry_over = [&](Label label, int sign) {
          if (first_column == 0) slice.count(label, sign);
#pragma unroll
          for (int j = 0; j < move_columns; ++j) {
            if (j >= term_count) break;
            double term = sign * weight * values[i][j];
            const auto add = [&](int limb, std::int64_t digit) {
              slice.add(label, limb, j, first_column + j * shape.lanes, digit);
            };
            if constexpr (Limbs == 0) sums.format.split(term, add);
#pragma unroll
            for (int limb = Limbs - 1; limb >= 0; --limb) add(limb, sums.format.take_digit(term, limb));
          }
        };
        carry_over(moves[i].to, 1);
        if (moves[i].from != no_label) carry_over(moves[i].from, -1);
      }
    }
  }
  slice.flush();
}

template <class T>
void apply_moves(const Stream& stream, const Batch& batch, const Lists& lists, const ClusterSums& sums) {
  const Index all_lanes = ceil_div(sums.columns + (sums.weighted ? 1 : 0), move_columns);
  const auto bytes_for = [&](Index lanes, Index copies) {
    return sums.k * copies * (lanes * move_columns * sums.format.limbs * 8 + 4);
  };
  const Index fitting = (stream.shared_bytes - bytes_for(0, 1)) / (bytes_for(1, 1) - bytes_for(0, 1));
  // A slice should span a 32-byte sector. And few rows would not pay for clearing and flushing shared memory.
  const bool in_block = fitting >= std::min<Index>(all_lanes, 8 / sizeof(T)) && batch.rows.rows > 32 * Index{sums.k};
  const Index most_lanes = std::min<Index>(in_block ? fitting : warp_size, warp_size);
  MoveShape shape{static_cast<int>(all_lanes <= most_lanes ? all_lanes : std::bit_floor<std::uint64_t>(most_lanes)), 1};
  while (shape.copies < 8 && 2 * shape.copies * shape.lanes <= warp_size &&
         bytes_for(shape.lanes, 2 * shape.copies) <= stream.shared_bytes / 4)
    shape.copies *= 2;

  const bool two_limbs = sums.format.limbs == 2 && sums.format.splits_by_rounding();
  const auto kernel = !in_block ? moves_kernel<T, SliceInPlace, 0>
                                : (two_limbs ? moves_kernel<T, SliceInBlock, 2> : moves_kernel<T, SliceInBlock, 0>);
  const std::size_t shared_bytes = in_block ? bytes_for(shape.lanes, shape.copies) : 0;
  stream.allow_all_shared_memory(kernel);
  const Index slices = ceil_div(all_lanes, shape.lanes);
  const Index blocks =
      std::clamp<Index>(stream.resident_blocks(kernel, move_threads, shared_bytes) / slices, 1, lists.segments);
  constexpr int most_grid_rows = 65535;
  for (; shape.first_slice < slices; shape.first_slice += most_grid_rows) {
    stream.launch(kernel, dim3(blocks, std::min<Index>(slices - shape.first_slice, most_grid_rows)), move_threads,
                  shared_bytes, batch, lists, sums, shape);
  }
}

}  // namespace shardrun::gpu
