// A scan in three kernels: each section on its own, then the sections' totals, then each section plus those before it.
#pragma once

#include <numeric>

#include "bench/baselines/trial.cuh"
#include "kernels/scan.hpp"

namespace shardrun::bench {

// A section has two values a thread. Sums go up a tree, and prefixes come back down.
static __global__ void scan_sections(const float* values, Index count, float* prefixes, float* totals) {
  extern __shared__ float section[];
  const unsigned length = 2 * blockDim.x;
  const Index first = Index{blockIdx.x} * length;
  for (unsigned i = threadIdx.x; i < length; i += blockDim.x) section[i] = first + i < count ? values[first + i] : 0;
  for (unsigned gap = 1; gap < length; gap *= 2) {
    __syncthreads();
    const unsigned at = 2 * gap * (threadIdx.x + 1) - 1;
    if (at < length) section[at] += section[at - gap];
  }
  for (unsigned gap = length / 4; gap > 0; gap /= 2) {
    __syncthreads();
    const unsigned at = 2 * gap * (threadIdx.x + 1) - 1;
    if (at + gap < length) section[at + gap] += section[at];
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < length && first + i < count; i += blockDim.x) prefixes[first + i] = section[i];
  if (threadIdx.x == 0) totals[blockIdx.x] = section[length - 1];
}

static __global__ void add_earlier_sections(float* prefixes, Index count, const float* scanned_totals) {
  const unsigned length = 2 * blockDim.x;
  const Index first = (Index{blockIdx.x} + 1) * length;
  for (unsigned i = threadIdx.x; i < length && first + i < count; i += blockDim.x)
    prefixes[first + i] += scanned_totals[blockIdx.x];
}

// Totals that fill more than one section are scanned in the same three steps.
inline void brent_kung_scan(const gpu::Stream& stream, int block, const float* values, Index count, float* prefixes,
                            float* totals) {
  const auto sections = static_cast<unsigned>(ceil_div(count, Index{2} * block));
  stream.launch(scan_sections, sections, block, 2 * block * sizeof(float), values, count, prefixes, totals);
  if (sections == 1) return;
  brent_kung_scan(stream, block, totals, sections, totals, totals + sections);
  stream.launch(add_earlier_sections, sections - 1, block, 0, prefixes, count, totals);
}

inline void compare_scans(Trial& trial, int block) {
  Backend& backend = trial.backend();
  const Index count = trial.count();
  std::vector<float> wanted(count);
  std::partial_sum(trial.on_host().begin(), trial.on_host().end(), wanted.begin());
  ScanTile tile{.values = trial.matrix(count), .lines = {1, count, 1}};
  const Buffer carries = backend.allocate(tile.scratch_bytes());
  tile.carries = carries.data();
  trial.time_shardrun("Scan", 8 * count, wanted, [&] {
    backend.run(scan::Totals{tile});
    backend.run(scan::Advance::through(tile, nullptr));
    backend.run(scan::Apply{tile, trial.output()});
  });
  const Buffer totals = backend.allocate(4 * count / block + 1024);
  trial.time("Brent-Kung", 8 * count, wanted, [&] {
    brent_kung_scan(trial.stream(), block, trial.values(), count, trial.results(), totals.data<float>());
  });
}

}  // namespace shardrun::bench
