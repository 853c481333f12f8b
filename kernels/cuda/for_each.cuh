// The GPU's plainest loop: a thread an index.
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace shardrun::gpu {

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_kernel(Index count, const __grid_constant__ Body body) {
  if (thread_index() < count) body(thread_index());
}

template <class Body>
void for_each(const Stream& stream, Index count, const Body& body) {
  stream.launch(for_each_kernel<Body>, blocks_for(count), block_threads, 0, count, body);
}

template <class Body>
struct ByCell {
  Index columns;
  Body body;

  __device__ void operator()(Index i) const { body(i / columns, i % columns); }
};

}  // namespace shardrun::gpu
