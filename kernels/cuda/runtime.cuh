// Small helpers over the CUDA runtime, shared by the GPU's loops.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <stdexcept>
#include <string>

#include "kernels/buffer.hpp"
#include "kernels/types.hpp"

namespace shardrun::gpu {

inline constexpr int warp_size = 32;
inline constexpr unsigned whole_warp = 0xffffffff;
inline constexpr int block_threads = 256;

inline void check(cudaError_t status, const char* doing) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("GPU error while ") + doing + ": " + cudaGetErrorString(status));
}

inline Buffer allocate(Index bytes) {
  void* data = nullptr;
  check(cudaMalloc(&data, std::max<Index>(bytes, 1)), "taking GPU memory (see --gpu-memory)");
  return {data, bytes, [](void* memory) { cudaFree(memory); }};
}

// Where kernels are queued, and how much of the GPU there is to fill.
struct Stream {
  cudaStream_t handle = nullptr;
  int multiprocessors = 0;
  int shared_bytes = 0;  // the most dynamic shared memory that a block may ask for
  bool is_hopper = false;

  static Stream create(int gpu) {
    const auto attribute = [&](cudaDeviceAttr which) {
      int value = 0;
      check(cudaDeviceGetAttribute(&value, which, gpu), "starting");
      return value;
    };
    constexpr int for_static_variables = 1024;
    Stream stream{nullptr, attribute(cudaDevAttrMultiProcessorCount),
                  attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - for_static_variables,
                  attribute(cudaDevAttrComputeCapabilityMajor) == 9};
    check(cudaStreamCreateWithFlags(&stream.handle, cudaStreamNonBlocking), "starting");
    return stream;
  }

  template <class Kernel>
  void allow_all_shared_memory(Kernel kernel) const {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes), "sizing a kernel");
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), dim3 grid, int threads, std::size_t shared_bytes,
              const Arguments&... arguments) const {
    if (grid.x == 0 || grid.y == 0) return;
    kernel<<<grid, threads, shared_bytes, handle>>>(arguments...);
    check(cudaGetLastError(), "starting a kernel");
  }

  // How many blocks of a kernel run at once.
  template <class Kernel>
  Index resident_blocks(Kernel kernel, int threads, std::size_t shared_bytes = 0) const {
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes), "sizing a kernel");
    return Index{blocks} * multiprocessors;
  }
};

inline dim3 blocks_for(Index threads) { return {static_cast<unsigned>(ceil_div(threads, block_threads))}; }

__device__ inline Index thread_index() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }

__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

// `bytes` is a multiple of 16. GPUs before Hopper have no instruction for this, and do without.
__device__ inline void prefetch_range([[maybe_unused]] const void* first, [[maybe_unused]] Index bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(first) / 16 * 16),
               "r"(static_cast<unsigned>(bytes)));
#endif
}

// Applies a warp shuffle to each word of a value.
template <class T, class Shuffle>
__device__ T shuffled(const T& value, Shuffle shuffle) {
  auto words = same_bits<std::array<unsigned, sizeof(T) / 4>>(value);
#pragma unroll
  for (unsigned& word : words) word = shuffle(word);
  return same_bits<T>(words);
}

template <class T>
__device__ T from_lane(const T& value, int source) {
  return shuffled(value, [=](unsigned word) { return __shfl_sync(whole_warp, word, source); });
}

template <class T>
__device__ T from_below(const T& value, int distance) {
  return shuffled(value, [=](unsigned word) { return __shfl_up_sync(whole_warp, word, distance); });
}

// From the lane whose number differs in the bits of `mask`.
template <class T>
__device__ T from_partner(const T& value, int mask) {
  return shuffled(value, [=](unsigned word) { return __shfl_xor_sync(whole_warp, word, mask); });
}

// Combines the values of each `Lanes` neighbouring lanes, as a tree, and gives all of them the result.
template <int Lanes = warp_size, class T, class Combine = std::plus<>>
__device__ T across_lanes(T value, Combine combine = {}) {
#pragma unroll
  for (int half = Lanes / 2; half > 0; half /= 2) value = combine(value, from_partner(value, half));
  return value;
}

}  // namespace shardrun::gpu
