// The GPU's loops for kernels whose lanes share a row (see lanes.hpp). A warp takes a row.
#pragma once

#include "kernels/cuda/for_each.cuh"
#include "kernels/kmeans/lanes.hpp"

namespace shardrun::gpu {

static_assert(lane_count == warp_size);

struct WarpLanes {
  __device__ static bool leads() { return lane_index() == 0; }
  __device__ static void sync() { __syncwarp(); }

  template <class Body>
  __device__ static void each(int count, const Body& body) {
#pragma unroll 4
    for (int i = lane_index(); i < count; i += warp_size) body(i);
  }

  template <class Term>
  __device__ static int greatest(int count, const Term& term) {
    int result = 0;
    each(count, [&](int i) { result = max(result, term(i)); });
    return __reduce_max_sync(whole_warp, result);
  }

  template <class Term>
  __device__ static auto sum(int count, const Term& term) {
    decltype(term(0)) result{};
    each(count, [&](int i) { result += term(i); });
    if constexpr (std::is_integral_v<decltype(result)>) {
      return __reduce_add_sync(whole_warp, result);
    } else {
      return across_lanes(result);
    }
  }
};

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_row_kernel(Index count, const __grid_constant__ Body body) {
  if (const Index row = thread_index() / warp_size; row < count) body(row, WarpLanes{});
}

inline constexpr int run_columns = 4;

// Small blocks spread a few long-running threads over more multiprocessors.
inline constexpr int run_block_threads = 128;

template <class Body>
__global__ void __launch_bounds__(run_block_threads)
    for_each_run_kernel(Index count, unsigned runs, const __grid_constant__ Body body) {
  if (thread_index() >= count) return;
  const Index row = thread_index() / runs;
  body(row, (thread_index() - row * runs) * run_columns, std::integral_constant<int, run_columns>{});
}

struct RowLoops {
  using Lanes = WarpLanes;

  Stream stream;

  template <class Visit>
  static void with_row_type(Type type, Visit visit) {
    if (type == Type::bf16) return visit(Bfloat16{});
    type == Type::f16 ? visit(Half{}) : with_float_type(type, visit);
  }

  template <class Body>
  void for_each(Index count, const Body& body) {
    gpu::for_each(stream, count, body);
  }

  template <class Body>
  void for_each_row(Index count, const Body& body) {
    stream.launch(for_each_row_kernel<Body>, blocks_for(count * warp_size), block_threads, 0, count, body);
  }

  template <class Body>
  void for_each_run(Index rows, Index width, const Body& body) {
    const Index runs = width / run_columns;
    stream.launch(for_each_run_kernel<Body>, static_cast<unsigned>(ceil_div(rows * runs, run_block_threads)),
                  run_block_threads, 0, rows * runs, static_cast<unsigned>(runs), body);
  }
};

}  // namespace shardrun::gpu
