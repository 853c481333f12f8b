// The filter's main Judge. It labels the rows whose nearest centroid is certain, and lists the suspects of the others.
#pragma once

#include "kernels/cuda/kmeans/filter.cuh"
#include "kernels/cuda/kmeans/minima.cuh"
#include "kernels/cuda/kmeans/skipping.cuh"

namespace shardrun::gpu {

struct LabellingExtras {
  int k;
  float summing_error;
  RowMemory memory;  // empty if no rows are skipped
};

using LabellingJob = FilterJob<LabellingExtras>;

// Positive floats order as their bits do.
__device__ inline void raise_limit(float* limit, float value) {
#pragma unroll
  for (int half = warp_size / 2; half > 0; half /= 2) value = fmaxf(value, __shfl_xor_sync(whole_warp, value, half));
  if (lane_index() == 0) atomicMax(reinterpret_cast<int*>(limit), __float_as_int(fabsf(value)));
}

__device__ inline void find_limits(const LabellingJob& job, CentroidLimits& limits) {
  const int n = job.plan.n;
  const int pieces = job.plan.width / piece_columns;
  CentroidLimits found{};
  for (int label = static_cast<int>(threadIdx.x); label < job.extras.k; label += static_cast<int>(blockDim.x)) {
    const Index piece = (Index{label / n} * pieces + pieces - 1) * n + label % n;
    const auto bounds =
        same_bits<CentroidBounds>(reinterpret_cast<const uint2*>(job.all.centroid_sketch)[2 * piece + 1]);
    const float norm = -static_cast<float>(bounds.negated_norm);
    const float slack = -static_cast<float>(bounds.negated_slack);
    found = {fmaxf(found.norm, norm), fmaxf(found.slack, slack),
             fmaxf(found.slack_per_norm, __fdiv_ru(slack, fmaxf(norm, 1)))};
  }
  raise_limit(&limits.norm, found.norm);
  raise_limit(&limits.slack, found.slack);
  raise_limit(&limits.slack_per_norm, found.slack_per_norm);
}

template <int N>
class Labelling {
 public:
  __device__ static FilterWork begin(const LabellingJob& job, FilterShared& shared) {
    find_limits(job, shared.limits);
    return may_skip ? job.extras.memory.narrowed(job.all) : job.all;
  }

  __device__ Labelling(const LabellingJob& job, const FilterWork& work, int first) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int row = first + 8 * i;
      rows_[i] = row >= work.rows ? -1 : (may_skip && work.row_numbers != nullptr ? work.row_numbers[row] : row);
      before_[i] = job.labels[max(rows_[i], 0)];
    }
  }

  __device__ void load_bounds(unsigned piece) {
#pragma unroll
    for (int i = 0; i < 2; ++i) bounds_[i] = same_bits<RowBounds>(load_shared_pair(piece + 8 * i * piece_bytes + 8));
  }

  __device__ void take(const Scores<N>& scores, int block) {
    minima_[0].template take<0>(scores, block * std::max(N / centroid_tile, 1));
    minima_[1].template take<1>(scores, block * std::max(N / centroid_tile, 1));
  }

  // The four lanes of a row decide it together.
  __device__ void decide(const LabellingJob& job, FilterShared& shared) const {
    const int lane = lane_index() % lanes_per_row;
    Suspects suspects[2];
    int counts = 0;  // of the suspects' bits, a byte a row
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float bound = shared.limits.threshold(__int_as_float(least_in_row(minima_[i].least())), bounds_[i],
                                                  job.extras.summing_error);
      const bool in_range = __half_as_ushort(bounds_[i].norm) != 0 && bound < far_score;
      const int threshold = in_range ? __float_as_int(bound) : std::numeric_limits<int>::max();
      suspects[i] = minima_[i].below(threshold);
      const bool labelled = rows_[i] >= 0 && __half_as_ushort(bounds_[i].bias) != 0;
      counts += labelled ? __popc(suspects[i].bits) << (8 * i) : 0;
      if (may_skip && job.extras.memory.thresholds != nullptr && labelled && lane == 0)
        job.extras.memory.thresholds[rows_[i]] = threshold;
    }
#pragma unroll
    for (int half = lanes_per_row / 2; half > 0; half /= 2) counts += __shfl_xor_sync(whole_warp, counts, half);

#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const bool certain = (counts >> (8 * i) & 0xff) == Suspects::bits_for_one && suspects[i].bits != 0;
      job.lists.relabel(job.labels, &shared.move_count,
                        {rows_[i], before_[i], certain ? suspects[i].only(lane) : before_[i]});
    }
    if (__any_sync(whole_warp, counts & 0xfcfc) == 0) return;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const bool doubted = (counts >> (8 * i) & 0xfc) != 0;
      int slot = doubted && lane == 0 ? atomicAdd(&shared.doubt_count, 1) : 0;
      slot = static_cast<int>(blockIdx.x) * job.lists.capacity + __shfl_sync(whole_warp, slot, 0, lanes_per_row);
      if (doubted) job.lists.suspects[slot * lanes_per_row + lane] = suspects[i];
      if (doubted && lane == 0) job.lists.doubts[slot] = rows_[i];
    }
  }

 private:
  static constexpr bool may_skip = N > 32;

  int rows_[2];  // negative past the end
  Label before_[2];
  RowBounds bounds_[2];
  Minima<N> minima_[2];
};

}  // namespace shardrun::gpu
