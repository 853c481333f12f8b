// The GPU's loop for reductions (see folds.hpp).
//
// A thread holds one 16-byte run of lanes, and strides by a period of whole rows. So loads are wide and coalesced
// at any width, and a lane stays in its line.
#pragma once

#include <numeric>

#include "kernels/cuda/runtime.cuh"
#include "kernels/view.hpp"

namespace shardrun::gpu {

// The loads that a thread has in flight, and how many such steps it takes between checks for a spoilt partial.
inline constexpr int fold_depth = 4;
inline constexpr int fold_steps = 8;

template <class Fold>
inline constexpr int fold_run = 16 / sizeof(typename Fold::Value);

// Folds a run of lanes from `at` up to `stop`, value by value.
template <class Fold>
__noinline__ __device__ void fold_carefully(Fold fold, typename Fold::Partial* partials,
                                            const typename Fold::Value* values, Index at, Index stop, Index period,
                                            Lines lines) {
  const Index first_line = at / (lines.length * lines.inner) * lines.inner;
#pragma unroll 1
  for (int j = 0; j < fold_run<Fold>; ++j) {
    const Index line = first_line + (at + j) % lines.inner;
    auto partial = partials[j];
    for (Index i = at + j; i < stop; i += period) fold.add(partial, values[i], i, line);
    partials[j] = partial;
  }
}

// Takes `steps` steps in registers. If a partial is spoilt, returns false and leaves `partials` as they were.
template <bool Aligned, class Fold>
__device__ bool try_fold(const Fold& fold, typename Fold::Partial* partials, const typename Fold::Value* values,
                         Index at, int steps, Index period) {
  constexpr int run = fold_run<Fold>;
  using Values = Run<typename Fold::Value, run>;
  typename Fold::Partial tried[run];
#pragma unroll
  for (int j = 0; j < run; ++j) tried[j] = partials[j];
  std::uint64_t lost = 0;
#pragma unroll 1
  for (; steps > 0; --steps, at += fold_depth * period) {
    Values loaded[fold_depth];
#pragma unroll
    for (int i = 0; i < fold_depth; ++i) loaded[i] = Values::load(values + at + i * period, Aligned);
#pragma unroll
    for (int i = 0; i < fold_depth * run; ++i)
      lost |= fold.try_add(tried[i % run], loaded[i / run][i % run], at + i / run * period + i % run);
  }
  if (lost != 0) return false;
#pragma unroll
  for (int j = 0; j < run; ++j) partials[j] = tried[j];
  return true;
}

// Merges a block's lanes line by line, as a tree, and flushes what is left.
template <class Fold>
__device__ void flush_block(const Fold& fold, typename Fold::Partial* partials, int lanes, Index first_lane,
                            Index inner, Index first_line) {
  const auto line_of = [&](int lane) { return first_line + (first_lane + lane) % inner; };
  while (lanes > inner) {
    const int kept = static_cast<int>(round_up((lanes + 1) / 2, inner));
    __syncthreads();
    for (int lane = static_cast<int>(threadIdx.x); lane + kept < lanes; lane += block_threads) {
      auto merged = partials[lane];
      if (fold.try_merge(merged, partials[lane + kept]) == 0) {
        partials[lane] = merged;
      } else {
        fold.flush(partials[lane + kept], line_of(lane));
      }
    }
    lanes = kept;
  }
  __syncthreads();
  for (int lane = static_cast<int>(threadIdx.x); lane < lanes; lane += block_threads)
    fold.flush(partials[lane], line_of(lane));
}

template <class Fold>
__global__ void __launch_bounds__(block_threads, 3)
    fold_kernel(const typename Fold::Value* __restrict__ values, Lines lines, Index period, unsigned blocks_per_segment,
                Fold fold) {
  using Partial = Fold::Partial;
  constexpr int run = fold_run<Fold>;

  const Index outer = blockIdx.x / blocks_per_segment;
  const Index first_line = outer * lines.inner;
  const Index end = (outer + 1) * lines.length * lines.inner;
  const Index block_lane = Index{blockIdx.x % blocks_per_segment} * block_threads * run;
  const Index lane = block_lane + Index{threadIdx.x} * run;

  __shared__ alignas(16) std::byte storage[sizeof(Partial) * block_threads * run];
  auto* shared = reinterpret_cast<Partial*>(storage);
  Partial* partials = shared + threadIdx.x * run;
  for (int j = 0; j < run; ++j) partials[j] = fold.start(first_line + (lane + j) % lines.inner);

  Index at = lane < period ? outer * lines.length * lines.inner + lane : end;
  const bool aligned = Run<typename Fold::Value, run>::aligned(values + at);
  for (auto left = static_cast<int>((end - at - run + period) / (fold_depth * period)); left > 0; left -= fold_steps) {
    const int steps = std::min(left, int{fold_steps});
    const Index stop = at + steps * fold_depth * period;
    if (!(aligned ? try_fold<true>(fold, partials, values, at, steps, period)
                  : try_fold<false>(fold, partials, values, at, steps, period))) {
      fold_carefully(fold, partials, values, at, stop, period, lines);
    }
    at = stop;
  }
  if (at < end) fold_carefully(fold, partials, values, at, end, period, lines);

  const int lanes = static_cast<int>(std::min<Index>(Index{block_threads} * run, period - block_lane));
  flush_block(fold, shared, lanes, block_lane, lines.inner, first_line);
}

template <class Fold>
void fold(const Stream& stream, const typename Fold::Value* values, Lines lines, const Fold& fold) {
  if (lines.count() * lines.length == 0) return;
  constexpr Index block_lanes = Index{block_threads} * fold_run<Fold>;
  // Enough lanes to fill the GPU, but few enough that each has work to pay for its flush.
  const Index filling = stream.resident_blocks(fold_kernel<Fold>, block_threads) / lines.outer * block_lanes;
  const Index wanted = std::max(block_lanes, std::min(filling, lines.length * lines.inner / (4 * fold_depth)));
  const Index line_aligned = std::lcm(lines.inner, Index{128 / sizeof(*values)});
  const Index unit = line_aligned * 16 <= wanted ? line_aligned : std::lcm(lines.inner, Index{fold_run<Fold>});
  const Index period = std::max(unit, wanted / unit * unit);
  const auto blocks_per_segment = static_cast<unsigned>(ceil_div(period, block_lanes));
  stream.launch(fold_kernel<Fold>, static_cast<unsigned>(blocks_per_segment * lines.outer), block_threads, 0, values,
                lines, period, blocks_per_segment, fold);
}

}  // namespace shardrun::gpu
