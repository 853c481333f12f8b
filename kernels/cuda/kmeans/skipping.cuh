// Spares most rows the full filter once few centroids still move.
//
// If a row's own centroid has not moved, only one that has can take the row. So the rows meet just the movers first.
// Those whose centroid moved, or that a mover comes near, are gathered, and only they meet all the centroids. The GPU
// decides by itself whether that pays, so the host does not wait.
#pragma once

#include "kernels/cuda/kmeans/filter.cuh"
#include "kernels/cuda/kmeans/minima.cuh"

namespace shardrun::gpu {

// With fewer centroids, one more pass over the rows costs more than it saves.
inline constexpr int least_skipping_k = 512;

// Which centroids moved since the last assignment. It lies behind the sketch of all of them.
struct Movers {
  std::byte* sketch = nullptr;
  double* before = nullptr;  // every centroid, as it was placed then
  Label* labels = nullptr;
  int* count = nullptr;
  bool* has_moved = nullptr;

  static Index bytes(Index columns, Index padded_k) {
    return padded_k * (2 * sketch_width(columns) + 8 * columns + 5) + 8;
  }

  static Movers at(std::byte* memory, Index columns, Index padded_k) {
    Movers movers{memory, reinterpret_cast<double*>(memory + padded_k * 2 * sketch_width(columns))};
    movers.labels = reinterpret_cast<Label*>(movers.before + padded_k * columns);
    movers.count = movers.labels + padded_k;
    movers.has_moved = reinterpret_cast<bool*>(movers.count + 1);
    return movers;
  }
};

// What a batch keeps behind its sketch: each row's threshold, and room to gather half of the rows.
struct RowMemory {
  std::byte* gathered = nullptr;
  int* thresholds = nullptr;  // a centroid whose lower bound reaches this is farther than the row's own
  int* row_numbers = nullptr;
  int* count = nullptr;  // of the rows that need the full filter; they were gathered if they fit
  int capacity = 0;

  static Index bytes_per_row(Index columns) { return sketch_width(columns) + 7; }

  static RowMemory behind(void* sketch, Index columns, Index rows) {
    const Index padded = round_up(rows, sketch_group);
    RowMemory memory{static_cast<std::byte*>(sketch) + padded * 2 * sketch_width(columns)};
    memory.thresholds = reinterpret_cast<int*>(memory.gathered + padded * sketch_width(columns));
    memory.row_numbers = memory.thresholds + padded;
    memory.count = memory.row_numbers + padded / 2;
    memory.capacity = static_cast<int>(padded / sketch_group / 2 * sketch_group);
    return memory;
  }

  __device__ FilterWork narrowed(const FilterWork& all) const {
    if (count == nullptr || *count > capacity) return all;
    return {gathered, all.centroid_sketch, *count, all.centroid_blocks, row_numbers};
  }
};

__device__ inline Index warp_sum(Index value) {
#pragma unroll
  for (int half = warp_size / 2; half > 0; half /= 2) value += __shfl_xor_sync(whole_warp, value, half);
  return value;
}

// A warp takes a centroid. `movers.count` starts at zero.
static __global__ void __launch_bounds__(block_threads) find_movers_kernel(Model model, Movers movers, bool fresh) {
  const Index label = thread_index() / warp_size;
  if (label >= model.k) return;
  bool moved = fresh;
  for (Index i = label * model.space.columns + lane_index(); i < (label + 1) * model.space.columns; i += warp_size) {
    if (!fresh && movers.before[i] == model.placed[i]) continue;
    movers.before[i] = model.placed[i];
    moved = true;
  }
  moved = __any_sync(whole_warp, moved) != 0;
  if (lane_index() != 0) return;
  movers.has_moved[label] = moved;
  if (moved) movers.labels[atomicAdd(movers.count, 1)] = static_cast<Label>(label);
}

struct SkippingExtras {
  int k;
  const std::int64_t* sizes;
  Movers movers;
  RowMemory memory;
};

using SkippingJob = FilterJob<SkippingExtras>;

// The Judge that lists, as doubts, the rows that need the full filter.
template <int N>
class Skipping {
 public:
  __device__ static FilterWork begin(const SkippingJob& job, FilterShared& shared) {
    const SkippingExtras& extras = job.extras;
    // Streamed rows change the sizes meanwhile, so blocks may differ. One that gives up makes them all count for
    // nothing.
    std::int64_t balance = 0;
    for (int label = static_cast<int>(threadIdx.x); label < extras.k; label += static_cast<int>(blockDim.x)) {
      balance += extras.sizes[label] * (extras.movers.has_moved[label] ? -3 : 2);
    }
    balance = warp_sum(balance);
    if (lane_index() == 0) shared_add(&shared.tally, balance);
    __syncthreads();
    const int movers = *extras.movers.count;
    const bool pays = shared.tally > 0 && 4 * movers <= extras.k;  // the movers hold under two fifths of the rows
    if (!pays && threadIdx.x == 0) shared.doubt_count = job.all.rows;
    return {job.all.row_sketch, extras.movers.sketch, pays ? job.all.rows : 0,
            std::max(static_cast<int>(ceil_div(movers, N)), 1)};
  }

  // Lanes 0 and 1 of a row's four answer for the first and the second row.
  __device__ Skipping(const SkippingJob& job, const FilterWork& work, int first)
      : row_(first + 8 * (lane_index() % lanes_per_row)) {
    const Label label = lane_index() % lanes_per_row < 2 && row_ < work.rows ? job.labels[row_] : no_label;
    if (label != no_label)
      threshold_ =
          job.extras.movers.has_moved[label] ? std::numeric_limits<int>::max() : job.extras.memory.thresholds[row_];
  }

  __device__ void load_bounds(unsigned /*piece*/) {}

  __device__ void take(const Scores<N>& scores, int /*block*/) {
#pragma unroll
    for (int i = 0; i < N / 2; i += 2)
      least_[i / 2 % 4] =
          least_of(least_[i / 2 % 4], __float_as_int(scores.values[i]), __float_as_int(scores.values[i + 1]));
  }

  __device__ void decide(const SkippingJob& job, FilterShared& shared) const {
    const int first = least_in_row(min(least_[0], least_[2]));
    const int second = least_in_row(min(least_[1], least_[3]));
    if ((lane_index() % lanes_per_row == 0 ? first : second) >= threshold_) return;
    job.lists.doubts[static_cast<int>(blockIdx.x) * job.lists.capacity + atomicAdd(&shared.doubt_count, 1)] = row_;
  }

 private:
  int row_;
  int threshold_ = std::numeric_limits<int>::min();
  int least_[4]{no_score, no_score, no_score, no_score};  // two a row, for shorter chains
};

// Joins the segments of doubts, and copies their rows' sketches side by side.
static __global__ void __launch_bounds__(block_threads)
    gather_sketch_kernel(Lists lists, const uint4* sketch, int pieces, RowMemory memory) {
  Index before = 0;
  Index total = 0;
  for (int segment = lane_index(); segment < lists.segments; segment += warp_size) {
    before += segment < blockIdx.x ? lists.doubt_counts[segment] : 0;
    total += lists.doubt_counts[segment];
  }
  before = warp_sum(before);
  total = warp_sum(total);
  if (thread_index() == 0 && blockIdx.y == 0)
    *memory.count = static_cast<int>(std::min<Index>(total, memory.capacity + 1));
  if (total > memory.capacity) return;

  const auto first_piece = [&](Index row) { return row / sketch_group * sketch_group * pieces + row % sketch_group; };
  constexpr int warps = block_threads / warp_size;
  for (int i = static_cast<int>(blockIdx.y) * warp_size + lane_index(); i < lists.doubt_counts[blockIdx.x];
       i += static_cast<int>(gridDim.y) * warp_size) {
    const int row = lists.doubts[static_cast<int>(blockIdx.x) * lists.capacity + i];
    if (threadIdx.x < warp_size) memory.row_numbers[before + i] = row;
    const uint4* __restrict__ from = sketch + first_piece(row);
    uint4* __restrict__ to = reinterpret_cast<uint4*>(memory.gathered) + first_piece(before + i);
#pragma unroll 4
    for (Index piece = threadIdx.x / warp_size; piece < pieces; piece += warps)
      to[piece * sketch_group] = from[piece * sketch_group];
  }
}

}  // namespace shardrun::gpu
