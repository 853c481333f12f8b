// The GPU's loops for quantiles.
#include "kernels/cuda/loops.cuh"
#include "kernels/quantile/blocks.hpp"
#include "kernels/quantile/selection.hpp"

namespace shardrun::quantile {

using DeviceLoops = gpu::Loops;

template <class Loops, class Body>
void for_each_piece(Loops& loops, Index key_bytes, const KeyBlock& block, const Body& body) {
  constexpr int piece = 8;
  with_key(key_bytes, [&]<class K>(K) {
    const ByPiece<K, Body, piece> by_piece{block, body};
    if (!block.is_dense()) return loops.for_each(block.size, by_piece);
    loops.for_each_cell(block.size / block.run, ceil_div(block.run, piece), by_piece);
  });
}

namespace {

// A cell with more keys than these gets the next larger team.
constexpr Index most_for_thread = 32;
constexpr Index most_for_warp = 16384;
constexpr int large_block = 1024;

struct OneWarp {
  __device__ static Index member() { return gpu::lane_index(); }
  __device__ static Index size() { return gpu::warp_size; }

  template <class T>
  __device__ static T sum(T mine) {
    return gpu::across_lanes(mine);
  }
};

struct OneBlock {
  __device__ static Index member() { return threadIdx.x; }
  __device__ static Index size() { return large_block; }

  template <class T>
  __device__ static T sum(T mine) {
    static_assert(large_block == gpu::warp_size * gpu::warp_size);
    __shared__ T of_warps[gpu::warp_size];
    mine = gpu::across_lanes(mine);
    __syncthreads();  // the last sum has been read
    if (gpu::lane_index() == 0) of_warps[threadIdx.x / gpu::warp_size] = mine;
    __syncthreads();
    return gpu::across_lanes(of_warps[gpu::lane_index()]);
  }
};

// Takes the cells that have more than `fewest` keys, and at most `most`.
template <class K, class Team, int Threads>
__global__ void __launch_bounds__(Threads)
    select_kernel(const __grid_constant__ Select select, Index fewest, Index most) {
  const Index teams = Index{gridDim.x} * Threads / Team::size();
  for (Index cell = gpu::thread_index() / Team::size(); cell < select.cells; cell += teams) {
    if (select.sizes[cell] > fewest && select.sizes[cell] <= most) select.finish<K, Team>(cell);
  }
}

}  // namespace

template <class Loops>
void Select::operator()(Loops& loops) const {
  const gpu::Stream& stream = loops.stream;
  const auto at_most = [&](Index blocks) {
    return static_cast<unsigned>(std::min<Index>(blocks, 16 * stream.multiprocessors));
  };
  with_key(key_bytes, [&]<class K>(K) {
    constexpr int threads = gpu::block_threads;
    stream.launch(select_kernel<K, OneThread, threads>, at_most(ceil_div(cells, threads)), threads, 0, *this, Index{-1},
                  most_for_thread);
    stream.launch(select_kernel<K, OneWarp, threads>, at_most(ceil_div(cells * gpu::warp_size, threads)), threads, 0,
                  *this, most_for_thread, most_for_warp);
    stream.launch(select_kernel<K, OneBlock, large_block>, at_most(cells), large_block, 0, *this, most_for_warp,
                  no_index);
  });
}

}  // namespace shardrun::quantile

#include "kernels/quantile/instances.hpp"
