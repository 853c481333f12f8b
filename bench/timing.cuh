// Times work on a back end's stream.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/cuda/runtime.cuh"

namespace shardrun::bench {

inline cudaStream_t stream_of(const Backend& backend) { return static_cast<cudaStream_t>(backend.stream()); }

// The median of nine runs, after one to warm up.
template <class Work>
double median_seconds(Backend& backend, Work work) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  gpu::check(cudaEventCreate(&start), "timing");
  gpu::check(cudaEventCreate(&stop), "timing");
  work();
  std::vector<float> milliseconds(9);
  for (float& elapsed : milliseconds) {
    gpu::check(cudaEventRecord(start, stream_of(backend)), "timing");
    work();
    gpu::check(cudaEventRecord(stop, stream_of(backend)), "timing");
    backend.wait();
    gpu::check(cudaEventElapsedTime(&elapsed, start, stop), "timing");
  }
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  std::ranges::sort(milliseconds);
  return milliseconds[milliseconds.size() / 2] / 1e3;
}

}  // namespace shardrun::bench
