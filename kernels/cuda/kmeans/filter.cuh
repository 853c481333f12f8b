// The tensor-core filter. It labels the rows whose nearest centroid is certain, and lists the suspects of the others.
//
// A block stays resident and takes every gridDim-th tile of rows. One warp loads; each group of four other warps scores
// 64 rows against N centroids at a time. Scores never leave the registers.
#pragma once

#include "kernels/cuda/kmeans/minima.cuh"

namespace shardrun::gpu {

// Rows up to this many steps wide may go to shared memory whole. Wider ones go in chunks.
inline constexpr int max_whole_steps = 11;
inline constexpr int chunk_steps = 4;

// How a block uses its shared memory.
struct FilterPlan {
  int n = 0;  // centroids at a time
  int width = 0;
  int chunk = 0;  // columns a slot; if that is all of them, a tile of rows is loaded only once
  int centroid_blocks = 0;
  int blocks_per_multiprocessor = 1;
  int row_slots = 0;
  int centroid_slots = 0;
  bool keeps_centroids = false;

  SHARDRUN_HD static constexpr int groups_for(int n) { return n == 256 ? 2 : 3; }
  // The wide shape's loading warp comes with three idle ones, because only whole groups can hand over registers.
  SHARDRUN_HD static constexpr int threads_for(int n) {
    return groups_for(n) * group_threads + (n == 256 ? group_threads : warp_size);
  }

  SHARDRUN_HD int tile_rows() const { return groups_for(n) * sketch_group; }
  SHARDRUN_HD int row_slot_bytes() const { return tile_rows() * chunk * 2; }
  SHARDRUN_HD int centroid_slot_bytes() const { return n * chunk * 2; }
  int shared_bytes() const { return row_slots * row_slot_bytes() + centroid_slots * centroid_slot_bytes(); }

  static FilterPlan of(Index columns, int k, const Stream& stream) {
    FilterPlan plan{.n = k <= 32 ? 32 : 128, .width = sketch_width(columns)};
    plan.chunk = plan.width;
    // With few centroids, latency is all there is to hide.
    plan.blocks_per_multiprocessor = plan.n == 32 && 6 * plan.row_slot_bytes() <= stream.shared_bytes ? 2 : 1;
    const int room = stream.shared_bytes / plan.blocks_per_multiprocessor - 1024;
    const bool whole = plan.width <= max_whole_steps * step_columns &&
                       2 * (plan.row_slot_bytes() + plan.centroid_slot_bytes()) <= room;
    if (!whole) {
      // Rows are now read again for each block of centroids, so the blocks should be few.
      plan.chunk = chunk_steps * step_columns;
      if (k > 128 && stream.is_hopper) plan.n = 256;
    }
    plan.centroid_blocks = static_cast<int>(ceil_div(k, plan.n));
    const int for_centroids = (room - 2 * plan.row_slot_bytes()) / plan.centroid_slot_bytes();
    plan.centroid_slots = std::min({whole ? for_centroids : room / (plan.row_slot_bytes() + plan.centroid_slot_bytes()),
                                    whole ? plan.centroid_blocks : max_ring_slots, max_ring_slots});
    plan.keeps_centroids = whole && plan.centroid_slots == plan.centroid_blocks;
    plan.row_slots =
        std::min((room - plan.centroid_slots * plan.centroid_slot_bytes()) / plan.row_slot_bytes(), max_ring_slots);
    return plan;
  }
};

struct FilterJob {
  FilterPlan plan;
  const std::byte* row_sketch;
  const std::byte* centroid_sketch;
  Label* labels;
  int rows;
  int k;
  float summing_error;
  Lists lists;
};

struct FilterShared {
  RingBarriers rows;
  RingBarriers centroids;
  CentroidLimits limits;
  int move_count;
  int doubt_count;
};

// Positive floats order as their bits do.
__device__ inline void raise_limit(float* limit, float value) {
#pragma unroll
  for (int half = warp_size / 2; half > 0; half /= 2) value = fmaxf(value, __shfl_xor_sync(whole_warp, value, half));
  if (lane_index() == 0) atomicMax(reinterpret_cast<int*>(limit), __float_as_int(fabsf(value)));
}

__device__ inline void find_limits(const FilterJob& job, CentroidLimits& limits) {
  const int n = job.plan.n;
  const int pieces = job.plan.width / piece_columns;
  CentroidLimits found{};
  for (int label = static_cast<int>(threadIdx.x); label < job.k; label += static_cast<int>(blockDim.x)) {
    const Index piece = (Index{label / n} * pieces + pieces - 1) * n + label % n;
    const auto bounds = same_bits<CentroidBounds>(reinterpret_cast<const uint2*>(job.centroid_sketch)[2 * piece + 1]);
    const float norm = -static_cast<float>(bounds.negated_norm);
    const float slack = -static_cast<float>(bounds.negated_slack);
    found = {fmaxf(found.norm, norm), fmaxf(found.slack, slack),
             fmaxf(found.slack_per_norm, __fdiv_ru(slack, fmaxf(norm, 1)))};
  }
  raise_limit(&limits.norm, found.norm);
  raise_limit(&limits.slack, found.slack);
  raise_limit(&limits.slack_per_norm, found.slack_per_norm);
}

__device__ inline void load_tiles(const FilterJob& job, Ring rows, Ring centroids) {
  const FilterPlan& plan = job.plan;
  const int stride = static_cast<int>(gridDim.x) * plan.tile_rows();
  for (int first = static_cast<int>(blockIdx.x) * plan.tile_rows(); first < job.rows; first += stride) {
    const int groups = static_cast<int>(ceil_div(std::min(job.rows - first, plan.tile_rows()), sketch_group));
    if (const int row = first + 8 * lane_index(); row < std::min(job.rows, first + plan.tile_rows())) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(job.labels + row)));
    }
    for (int block = 0; block < plan.centroid_blocks; ++block) {
      for (int column = 0; column < plan.width; column += plan.chunk) {
        const int column_bytes = 2 * std::min(plan.chunk, plan.width - column);
        if (block == 0 || plan.chunk < plan.width) {
          rows.begin_fill(groups * sketch_group * column_bytes);
          for (int group = 0; group < groups; ++group) {
            const Index start = (first + group * sketch_group) * plan.width + column * sketch_group;
            rows.copy(group * sketch_group * plan.chunk * 2, job.row_sketch + 2 * start, sketch_group * column_bytes);
          }
          rows.end_fill();
        }
        if (plan.keeps_centroids && first >= stride) continue;
        centroids.begin_fill(plan.n * column_bytes);
        centroids.copy(0, job.centroid_sketch + 2 * (Index{block} * plan.width + column) * plan.n,
                       plan.n * column_bytes);
        centroids.end_fill();
      }
    }
  }
  Ring::finish_fills();
}

// The two rows in which a lane has a share.
template <int N>
struct RowPair {
  int first;  // the second is 8 further on
  Label before[2];
  RowBounds bounds[2];
  Minima<N> minima[2];

  __device__ void take(const Scores<N>& scores, int block) {
    minima[0].template take<0>(scores, block * std::max(N / centroid_tile, 1));
    minima[1].template take<1>(scores, block * std::max(N / centroid_tile, 1));
  }

  // From the last piece of a group of rows in shared memory.
  __device__ void load_bounds(unsigned piece) {
#pragma unroll
    for (int i = 0; i < 2; ++i)
      bounds[i] = same_bits<RowBounds>(load_shared_pair(piece + (first % sketch_group + 8 * i) * piece_bytes + 8));
  }
};

// The four lanes of a row decide it together. The whole warp must call this.
template <int N>
__device__ void decide(const FilterJob& job, FilterShared& shared, const RowPair<N>& pair) {
  Suspects suspects[2];
  int counts = 0;  // of suspects' bits, a byte a row
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    int least = pair.minima[i].least();
#pragma unroll
    for (int half = lanes_per_row / 2; half > 0; half /= 2)
      least = min(least, __shfl_xor_sync(whole_warp, least, half));
    const float threshold = shared.limits.threshold(__int_as_float(least), pair.bounds[i], job.summing_error);
    const bool in_range = __half_as_ushort(pair.bounds[i].norm) != 0 && threshold < far_score;
    suspects[i] = pair.minima[i].below(in_range ? __float_as_int(threshold) : std::numeric_limits<int>::max());
    const bool labelled = pair.first + 8 * i < job.rows && __half_as_ushort(pair.bounds[i].bias) != 0;
    counts += labelled ? __popc(suspects[i].bits) << (8 * i) : 0;
  }
#pragma unroll
  for (int half = lanes_per_row / 2; half > 0; half /= 2) counts += __shfl_xor_sync(whole_warp, counts, half);

  const int lane = lane_index() % lanes_per_row;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const bool certain = (counts >> (8 * i) & 0xff) == Suspects::bits_for_one && suspects[i].bits != 0;
    job.lists.relabel(job.labels, &shared.move_count,
                      {pair.first + 8 * i, pair.before[i], certain ? suspects[i].only(lane) : pair.before[i]});
  }
  if (__any_sync(whole_warp, counts & 0xfcfc) == 0) return;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const bool doubted = (counts >> (8 * i) & 0xfc) != 0;
    int slot = doubted && lane == 0 ? atomicAdd(&shared.doubt_count, 1) : 0;
    slot = static_cast<int>(blockIdx.x) * job.lists.capacity + __shfl_sync(whole_warp, slot, 0, lanes_per_row);
    if (doubted) job.lists.suspects[slot * lanes_per_row + lane] = suspects[i];
    if (doubted && lane == 0) job.lists.doubts[slot] = pair.first + 8 * i;
  }
}

// These two meet a group of rows, which lies at `offset` in the slots of its ring, with every centroid.
template <int N>
__device__ void score_whole_rows(const FilterPlan& plan, Ring& rows, Ring& centroids, int offset, RowPair<N>& pair) {
  const unsigned mine = rows.slot() + offset;
  if (plan.keeps_centroids) centroids.rewind();
  rows.wait_until_filled();
  pair.load_bounds(mine + (plan.width / piece_columns - 1) * row_piece_bytes);
  with_steps<1, max_whole_steps>(plan.width / step_columns, [&](auto steps) {
#pragma unroll 1
    for (int block = 0; block < (N == 32 ? 1 : plan.centroid_blocks); ++block) {
      Scores<N> scores;
      centroids.wait_until_filled();
      multiply(scores, mine, centroids.slot(), steps, false);
      if (!plan.keeps_centroids) centroids.release();
      centroids.advance();
      pair.take(scores, block);
    }
  });
  rows.release();
  rows.advance();
}

template <int N>
__device__ void score_chunks(const FilterPlan& plan, Ring& rows, Ring& centroids, int offset, RowPair<N>& pair) {
  for (int block = 0; block < plan.centroid_blocks; ++block) {
    Scores<N> scores;
    for (int column = 0; column < plan.width; column += plan.chunk) {
      const int steps = std::min(plan.chunk, plan.width - column) / step_columns;
      const unsigned mine = rows.slot() + offset;
      rows.wait_until_filled();
      centroids.wait_until_filled();
      with_steps<1, chunk_steps>(steps,
                                 [&](auto count) { multiply(scores, mine, centroids.slot(), count, column > 0); });
      if (column + plan.chunk >= plan.width) pair.load_bounds(mine + (2 * steps - 1) * row_piece_bytes);
      rows.release();
      rows.advance();
      centroids.release();
      centroids.advance();
    }
    pair.take(scores, block);
  }
}

template <int N, bool Whole>
__device__ void score_tiles(const FilterJob& job, FilterShared& shared, Ring rows, Ring centroids, int group) {
  constexpr int tile_rows = FilterPlan::groups_for(N) * sketch_group;
  const int in_tile = static_cast<int>(threadIdx.x) / warp_size * 16 + lane_index() / lanes_per_row;
  const int stride = static_cast<int>(gridDim.x) * tile_rows;
  const int offset = group * static_cast<int>(sketch_group) * job.plan.chunk * 2;
  for (int first = static_cast<int>(blockIdx.x) * tile_rows; first < job.rows; first += stride) {
    const int row = first + in_tile;
    RowPair<N> pair{row, {job.labels[std::min(row, job.rows - 1)], job.labels[std::min(row + 8, job.rows - 1)]}};
    if constexpr (Whole) {
      score_whole_rows(job.plan, rows, centroids, offset, pair);
    } else {
      score_chunks(job.plan, rows, centroids, offset, pair);
    }
    decide(job, shared, pair);
  }
}

template <int N, bool Whole>
__global__ void __launch_bounds__(FilterPlan::threads_for(N), N == 32 && Whole ? 2 : 1)
    filter_kernel(const __grid_constant__ FilterJob job) {
  constexpr int groups = FilterPlan::groups_for(N);
  constexpr bool trades_registers = built_for_hopper && N == 256;
  extern __shared__ __align__(128) std::byte slots[];
  __shared__ FilterShared shared;
  if (threadIdx.x == 0) {
    shared.limits = {};
    shared.move_count = shared.doubt_count = 0;
    shared.rows.initialize(4 * groups);
    shared.centroids.initialize(4 * groups);
  }
  __syncthreads();
  find_limits(job, shared.limits);
  __syncthreads();

  const FilterPlan& plan = job.plan;
  const Ring rows(shared.rows, shared_address(slots), plan.row_slots, plan.row_slot_bytes());
  const Ring centroids(shared.centroids, shared_address(slots) + plan.row_slots * plan.row_slot_bytes(),
                       plan.centroid_slots, plan.centroid_slot_bytes());
  // The shuffle tells the compiler that the whole warp has one value.
  const int group = __shfl_sync(whole_warp, static_cast<int>(threadIdx.x) / group_threads, 0);
  if (group == groups) {
    if constexpr (trades_registers) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x % group_threads < warp_size) load_tiles(job, rows, centroids);
  } else {
    if constexpr (trades_registers) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    score_tiles<N, Whole>(job, shared, rows, centroids, group);
    asm volatile("bar.sync 1, %0;" ::"n"(groups * group_threads) : "memory");
    if (threadIdx.x != 0) return;
    job.lists.move_counts[blockIdx.x] = shared.move_count;
    job.lists.doubt_counts[blockIdx.x] = shared.doubt_count;
  }
}

}  // namespace shardrun::gpu
