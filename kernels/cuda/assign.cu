#include "kernels/cuda/assign.cuh"
#include "kernels/cuda/nearest.cuh"

namespace shardrun::gpu {

void Assigner::assign(const Stream& stream, const Batch& batch, const Model& model, const ClusterSums& sums) {
  const Index bytes = (batch.rows.rows + 1) * Index{sizeof(Move)};
  if (scratch_.bytes() < bytes) {
    scratch_ = {};
    scratch_ = allocate(bytes);
  }
  const List<Move> moves{scratch_.data<Move>() + 1, scratch_.data<unsigned>()};
  check(cudaMemsetAsync(moves.count, 0, sizeof(unsigned), stream.handle), "clearing memory");
  with_float_type(batch.rows.type, [&]<class T>(T) {
    const auto blocks = static_cast<unsigned>(ceil_div(batch.rows.rows, nearest_tile));
    stream.launch(nearest_kernel<T>, blocks, block_threads, 0, batch, model, moves);
    if (sums.words != nullptr) apply_moves<T>(stream, batch, moves, sums);
  });
}

}  // namespace shardrun::gpu
