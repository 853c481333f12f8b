// The distances between precise codes, without the tensor cores. A thread takes one row of a tile.
#pragma once

#include "kernels/cuda/kmeans/code_judges.cuh"
#include "kernels/cuda/kmeans/select.cuh"

namespace shardrun::gpu {

// Calls visit(place, bits of the distance) for a cell, at least as far as it has centroids. The whole warp reads the
// same centroids, which is cheap.
template <class Visit>
__device__ void measure_precisely(const float* row, const Codes& centroids, int cell, Visit visit) {
  constexpr int group = precise_group;
  const auto quads = static_cast<int>(centroids.coding.width / 4);
  const auto used_quads = static_cast<int>(ceil_div(centroids.coding.columns, 4));
  const CodeScale* scales = centroids.scales + Index{cell} * cell_places;
  for (int first = 0; first < cell_places && scales[first].norm != vacant_norm; first += group) {
    const auto* values = reinterpret_cast<const float4*>(centroids.row<float>(Index{cell} * cell_places + first));
    float sums[group];
#pragma unroll
    for (int i = 0; i < group; ++i) sums[i] = scales[first + i].norm;
    for (int quad = 0; quad < used_quads; ++quad) {
      const float4 mine = __ldg(reinterpret_cast<const float4*>(row) + quad);
#pragma unroll
      for (int i = 0; i < group; ++i) {
        const float4 theirs = __ldg(values + Index{i} * quads + quad);
        const auto add = [&](float a, float b) { sums[i] += (a - b) * (a - b); };
        add(mine.x, theirs.x);
        add(mine.y, theirs.y);
        add(mine.z, theirs.z);
        add(mine.w, theirs.w);
      }
    }
#pragma unroll
    for (int i = 0; i < group; ++i) visit(first + i, __float_as_int(sums[i]));
  }
}

// With `ranks` it writes them all, and otherwise the best two of each cell.
static __global__ void __launch_bounds__(block_threads)
    precise_kernel(Codes rows, Codes centroids, ProbeLists lists, ShortRank* ranks, BestTwoTable table) {
  const auto number = static_cast<int>(blockIdx.x);
  if (lists.are_listed() && number >= lists.counts[lists.cells]) return;
  const CodeTile tile = lists.tile(number);
  if (static_cast<int>(threadIdx.x) >= tile.count) return;
  const Visitor visitor = lists.visitor(tile, static_cast<int>(threadIdx.x));
  const float* row = rows.row<float>(visitor.row());
  const int cell = tile.cell + static_cast<int>(blockIdx.y);
  if (ranks != nullptr) {
    ShortRank* mine = ranks + visitor.row() * centroids.count + cell * cell_places;
    return measure_precisely(row, centroids, cell, [&](int place, int bits) {
      mine[short_rank_index(place)] = static_cast<ShortRank>(bits >> short_rank_shift);
    });
  }
  BestTwo two{rank_bits, rank_bits};
  measure_precisely(row, centroids, cell,
                    [&](int place, int bits) { offer_ranks(two, (bits & rank_bits_above_place) | place, rank_bits); });
  table.at(lists, visitor, cell) = two;
}

}  // namespace shardrun::gpu
