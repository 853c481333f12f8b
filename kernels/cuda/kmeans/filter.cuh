// The tensor-core filter. It labels the rows whose nearest centroid is certain, and lists the suspects of the others.
//
// A block stays resident and takes every gridDim-th tile of rows. One warp loads; each group of four other warps scores
// 64 rows against N centroids at a time. Scores never leave the registers.
#pragma once

#include "kernels/cuda/kmeans/minima.cuh"

namespace shardrun::gpu {

// How a block uses its shared memory.
struct FilterPlan {
  int n = 0;  // centroids at a time
  int width = 0;
  int chunk = 0;  // columns a slot; if that is all of them, a tile of rows is loaded only once
  int centroid_blocks = 0;
  int row_slots = 0;
  int centroid_slots = 0;
  bool keeps_centroids = false;
  bool takes_turns = true;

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
    const int room = stream.shared_bytes;
    FilterPlan plan{.n = k <= 32 ? 32 : 128, .width = sketch_width(columns)};
    plan.chunk = plan.width;
    const bool whole = 2 * (plan.row_slot_bytes() + plan.centroid_slot_bytes()) <= room;
    if (!whole) {
      // Rows are now read again for each block of centroids, so the blocks should be few.
      plan.chunk = 64;
      if (k > 128 && stream.is_hopper) plan.n = 256;
    }
    plan.centroid_blocks = static_cast<int>(ceil_div(k, plan.n));
    const int for_centroids = (room - 2 * plan.row_slot_bytes()) / plan.centroid_slot_bytes();
    plan.centroid_slots = std::min({whole ? for_centroids : room / (plan.row_slot_bytes() + plan.centroid_slot_bytes()),
                                    whole ? plan.centroid_blocks : max_ring_slots, max_ring_slots});
    plan.keeps_centroids = whole && plan.centroid_slots == plan.centroid_blocks;
    plan.row_slots =
        std::min((room - plan.centroid_slots * plan.centroid_slot_bytes()) / plan.row_slot_bytes(), max_ring_slots);
    plan.takes_turns = getenv("NO_TURNS") == nullptr;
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

// The four lanes of a row decide it together. The whole warp must call this.
template <int N>
__device__ void decide(const FilterJob& job, FilterShared& shared, const Minima<N>& minima, int row, RowBounds bounds,
                       Label before) {
  int least = minima.least();
#pragma unroll
  for (int half = lanes_per_row / 2; half > 0; half /= 2) least = min(least, __shfl_xor_sync(whole_warp, least, half));
  const float threshold = shared.limits.threshold(__int_as_float(least), bounds, summing_error(job.plan.width));
  const bool in_range = __half_as_ushort(bounds.norm) != 0 && threshold < far_score;
  const Suspects suspects = in_range ? minima.at_most(__float_as_int(threshold)) : Suspects::all(job.k);

  const int lane = lane_index() % lanes_per_row;
  int count = __popc(suspects.fine) * __popc(suspects.coarse) * suspects.tile_count;
#pragma unroll
  for (int half = lanes_per_row / 2; half > 0; half /= 2) count += __shfl_xor_sync(whole_warp, count, half);
  const bool labelled = row < job.rows && __half_as_ushort(bounds.bias) != 0;
  if (labelled && count == 1 && suspects.tile_count == 1)
    job.lists.relabel(job.labels, &shared.move_count, {row, before, suspects.only(lane)});

  const bool doubted = labelled && count != 1;
  if (__any_sync(whole_warp, doubted) == 0) return;
  int slot = doubted && lane == 0 ? atomicAdd(&shared.doubt_count, 1) : 0;
  slot = static_cast<int>(blockIdx.x) * job.lists.capacity + __shfl_sync(whole_warp, slot, 0, lanes_per_row);
  if (!doubted) return;
  job.lists.suspects[slot * lanes_per_row + lane] = suspects;
  if (lane == 0) job.lists.doubts[slot] = row;
}

// Groups start their products in turn, so that one has the tensor cores while the others go through their scores.
template <int Groups>
struct Turns {
  int group;

  __device__ void wait() const { asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * group_threads) : "memory"); }
  __device__ void pass() const {
    asm volatile("bar.arrive %0, %1;" ::"r"(group + 1 == Groups ? 1 : group + 2), "n"(2 * group_threads) : "memory");
  }
};

template <int N>
__device__ void score_tiles(const FilterJob& job, FilterShared& shared, Ring rows, Ring centroids, int group) {
  constexpr int groups = FilterPlan::groups_for(N);
  const FilterPlan& plan = job.plan;
  const int in_group = static_cast<int>(threadIdx.x) % group_threads / warp_size * 16 + lane_index() / lanes_per_row;
  const int stride = static_cast<int>(gridDim.x) * plan.tile_rows();
  const Turns<groups> turns{group};
  const bool takes_turns = built_for_hopper && plan.takes_turns;
  if (takes_turns && group == groups - 1) turns.pass();

  Scores<N> scores{};
  for (int first = static_cast<int>(blockIdx.x) * plan.tile_rows(); first < job.rows; first += stride) {
    const int row = first + group * sketch_group + in_group;
    const Label before[2]{job.labels[std::min(row, job.rows - 1)], job.labels[std::min(row + 8, job.rows - 1)]};
    if (row + stride < job.rows)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(job.labels + row + stride)));
    Minima<N> minima[2];
    uint2 bounds[2]{};
    if (plan.keeps_centroids) centroids.rewind();
    for (int block = 0; block < plan.centroid_blocks; ++block) {
      const bool last_block = block == plan.centroid_blocks - 1;
      for (int column = 0; column < plan.width; column += plan.chunk) {
        const int steps = std::min(plan.chunk, plan.width - column) / step_columns;
        const unsigned mine = rows.slot() + group * sketch_group * plan.chunk * 2;
        rows.wait_until_filled();
        centroids.wait_until_filled();
        if (takes_turns) turns.wait();
        start_multiply(scores, mine, centroids.slot(), steps, column > 0);
        if (takes_turns) turns.pass();
        finish_multiply(scores);
        if (!plan.keeps_centroids) centroids.release();
        centroids.advance();
        if (last_block && column + plan.chunk >= plan.width) {
          const unsigned last_piece = mine + ((2 * steps - 1) * sketch_group + in_group) * piece_bytes;
          bounds[0] = load_shared_pair(last_piece + 8);
          bounds[1] = load_shared_pair(last_piece + 8 * piece_bytes + 8);
        }
        if (last_block || plan.chunk < plan.width) {
          rows.release();
          rows.advance();
        }
      }
      minima[0].template take<0>(scores, block * std::max(N / centroid_tile, 1));
      minima[1].template take<1>(scores, block * std::max(N / centroid_tile, 1));
    }
    decide(job, shared, minima[0], row, same_bits<RowBounds>(bounds[0]), before[0]);
    decide(job, shared, minima[1], row + 8, same_bits<RowBounds>(bounds[1]), before[1]);
  }
  if (takes_turns && group == 0) turns.wait();
}

template <int N>
__global__ void __launch_bounds__(FilterPlan::threads_for(N), 1) filter_kernel(const __grid_constant__ FilterJob job) {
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
    score_tiles<N>(job, shared, rows, centroids, group);
    asm volatile("bar.sync 8, %0;" ::"n"(groups * group_threads) : "memory");
    if (threadIdx.x != 0) return;
    job.lists.move_counts[blockIdx.x] = shared.move_count;
    job.lists.doubt_counts[blockIdx.x] = shared.doubt_count;
  }
}

}  // namespace shardrun::gpu
