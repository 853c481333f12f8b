// The lists through which a filter hands rows to the kernels after it.
//
// Each block of the filter has a segment of its own, so that appending is an atomic in shared memory. One counter for
// the whole GPU would take longer than the filter.
#pragma once

#include "kernels/cuda/runtime.cuh"
#include "kernels/kmeans/sums.hpp"

namespace shardrun::gpu {

// The filter sees centroids in tiles. Of each, four lanes see a quarter: the one numbered
// 32 * coarse + 8 * (fine / 2) + 2 * lane + fine % 2 belongs to that lane's classes `fine` (of 8) and `coarse` (of 4).
inline constexpr int centroid_tile = 128;
inline constexpr int fine_classes = 8;
inline constexpr int coarse_classes = 4;
inline constexpr int lanes_per_row = 4;

// The centroids of one lane that may be a row's nearest: all that lie in a listed class of each kind and a listed tile.
struct alignas(8) Suspects {
  // A bit for each fine class, then for each coarse class, then for the best tile, the second best, and all the others.
  unsigned bits;
  unsigned tiles;  // the second best in the high half

  // With one centroid suspect, this many bits are set.
  static constexpr int bits_for_one = 3;

  __device__ static Suspects all(int k) { return {k <= 32 ? 0x71ffU : 0x7fffU, 0}; }

  __device__ int count(int k) const {
    return __popc(fine()) * __popc(coarse()) *
           (has_all_tiles() ? static_cast<int>(ceil_div(k, centroid_tile)) : __popc(bits >> 12));
  }

  // May be k or more.
  __device__ Label at(int number, int lane) const {
    const int fine_class = take_class(fine(), number);
    const int coarse_class = take_class(coarse(), number);
    return label_of(has_all_tiles() ? number : tiles >> (16 * number) & 0xffff, coarse_class, fine_class, lane);
  }

  // If the count is one.
  __device__ Label only(int lane) const {
    return label_of(tiles & 0xffff, 31 - __clz(coarse()), 31 - __clz(fine()), lane);
  }

 private:
  __device__ unsigned fine() const { return bits & 0xff; }
  __device__ unsigned coarse() const { return bits >> 8 & 0xf; }
  __device__ bool has_all_tiles() const { return bits >= 0x4000; }

  __device__ static Label label_of(unsigned tile, unsigned coarse_class, unsigned fine_class, int lane) {
    return 2 * lane +
           static_cast<int>(tile * centroid_tile + 32 * coarse_class + 8 * (fine_class / 2) + fine_class % 2);
  }

  // Takes the lowest digit from `number`, whose base is the count of classes.
  __device__ static int take_class(unsigned classes, int& number) {
    const int base = __popc(classes);
    for (int skip = number % base; skip > 0; --skip) classes &= classes - 1;
    number /= base;
    return __ffs(static_cast<int>(classes)) - 1;
  }
};

struct Lists {
  static constexpr Index bytes_per_row = sizeof(Move) + sizeof(int) + lanes_per_row * sizeof(Suspects);

  int segments = 0;
  int capacity = 0;  // of a segment
  Suspects* suspects = nullptr;
  Move* moves = nullptr;
  int* doubts = nullptr;  // the rows that the filter could not settle
  int* move_counts = nullptr;
  int* doubt_counts = nullptr;

  Index bytes() const { return segments * (capacity * bytes_per_row + 8); }

  void place_at(void* memory) {
    const Index rows = Index{segments} * capacity;
    suspects = static_cast<Suspects*>(memory);
    moves = reinterpret_cast<Move*>(suspects + rows * lanes_per_row);
    doubts = reinterpret_cast<int*>(moves + rows);
    move_counts = doubts + rows;
    doubt_counts = move_counts + segments;
  }

  // For this block's segment. `count` is the segment's, wherever it is kept.
  __device__ void relabel(Label* labels, int* count, const Move& move) const {
    if (move.from == move.to) return;
    labels[move.row] = move.to;
    moves[static_cast<int>(blockIdx.x) * capacity + atomicAdd(count, 1)] = move;
  }
};

}  // namespace shardrun::gpu
