// The loop shapes of the GPU. Each is queued on a stream.
#pragma once

#include "kernels/cuda/fold.cuh"
#include "kernels/cuda/for_each.cuh"
#include "kernels/cuda/scan.cuh"
#include "kernels/cuda/sos.cuh"

namespace shardrun::gpu {

struct Loops {
  static constexpr int run_bytes = 16;

  Stream stream;

  template <class Body>
  void for_each(Index count, const Body& body) {
    gpu::for_each(stream, count, body);
  }

  template <class Body>
  void for_each_scalar(Index count, const Body& body) {
    for_each(count, body);
  }

  template <class Body>
  void for_each_cell(Index rows, Index columns, const Body& body) {
    for_each(rows * columns, ByCell<Body>{columns, body});
  }

  template <class Fold>
  void fold(const typename Fold::Value* values, Lines lines, const Fold& fold) {
    gpu::fold(stream, values, lines, fold);
  }

  template <class T>
  void sos(const RowSquares<T>& squares) {
    gpu::sos(stream, squares);
  }

  template <class Algebra>
  void wide_totals(const Scanner<Algebra>& scanner) {
    stream.launch(wide_totals_kernel<Algebra>, blocks_for(scanner.block_count() * warp_size), block_threads, 0,
                  scanner);
  }

  template <class Algebra>
  void wide_scan(const Scanner<Algebra>& scanner) {
    stream.launch(wide_scan_kernel<Algebra>, blocks_for(scanner.block_count() * warp_size), block_threads, 0, scanner);
  }
};

}  // namespace shardrun::gpu
