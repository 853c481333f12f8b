// Which rows meet which cells, in tiles that one block takes at a time.
#pragma once

#include "kernels/cuda/runtime.cuh"
#include "kernels/kmeans/search.hpp"

namespace shardrun::gpu {

__device__ inline int filled_halves(const CodeScale* scales) { return scales[half_cell].norm != vacant_norm ? 2 : 1; }

// A row and the number of one of its probes.
struct Visitor {
  int packed;

  __device__ static Visitor of(int row, int probe) { return {row * most_probes + probe}; }
  __device__ int row() const { return static_cast<int>(static_cast<unsigned>(packed) / most_probes); }
  __device__ int probe() const { return packed & (most_probes - 1); }
};

// Some visitors of one cell, or some neighbouring rows that meet a range of cells.
struct alignas(16) CodeTile {
  int cell;
  int end_cell;
  int first;
  short count;   // zero past the last tile
  short halves;  // of a cell that hold centroids
};

struct ProbeLists {
  int rows = 0;
  int cells = 0;
  int tile_rows = 0;
  // Whether two blocks may divide the cells that one tile of rows meets, so that all blocks have equal work.
  bool divides_tiles = false;
  // The rest is absent if every row meets every cell.
  Visitor* visitors = nullptr;  // room for every row, for each cell
  CodeTile* tiles = nullptr;
  int* counts = nullptr;  // of each cell's visitors, and then of the tiles

  // `probes` is zero if they are not listed.
  Index most_tiles(int probes) const {
    return probes == 0 ? ceil_div(rows, tile_rows) : Index{rows} * probes / tile_rows + cells;
  }

  __device__ bool are_listed() const { return visitors != nullptr; }

  // Without lists, a block takes an even share of the meetings, which are numbered by tile and then by cell.
  __device__ Index first_meeting(unsigned block) const {
    const Index tiles = ceil_div(rows, tile_rows);
    return divides_tiles ? tiles * cells * block / gridDim.x : tiles * block / gridDim.x * cells;
  }

  __device__ CodeTile tile(int number) const {
    if (are_listed()) return tiles[number];
    const int first = number * tile_rows;
    return {.end_cell = cells, .first = first, .count = static_cast<short>(min(rows - first, tile_rows)), .halves = 2};
  }

  // Places past the tile's end repeat its last row.
  __device__ Visitor visitor(CodeTile tile, int place) const {
    const int at = tile.first + max(min(place, tile.count - 1), 0);
    return are_listed() && tile.count > 0 ? visitors[Index{tile.cell} * rows + at] : Visitor::of(at, 0);
  }
};

// The tiles of the calling block.
class BlockTiles {
 public:
  __device__ explicit BlockTiles(const ProbeLists& lists) : lists_(lists) {
    if (lists.are_listed()) {
      count_ = static_cast<int>((lists.counts[lists.cells] + gridDim.x - 1 - blockIdx.x) / gridDim.x);
      return;
    }
    const Index begin = lists.first_meeting(blockIdx.x);
    const Index end = lists.first_meeting(blockIdx.x + 1);
    first_tile_ = static_cast<int>(begin / lists.cells);
    first_cell_ = static_cast<int>(begin % lists.cells);
    count_ = static_cast<int>(ceil_div(end, lists.cells)) - first_tile_;
    last_end_cell_ = static_cast<int>((end - 1) % lists.cells) + 1;
  }

  __device__ int count() const { return count_; }

  __device__ CodeTile operator[](int number) const {
    if (number >= count_) return {};
    if (lists_.are_listed()) return lists_.tile(static_cast<int>(blockIdx.x + number * gridDim.x));
    CodeTile tile = lists_.tile(first_tile_ + number);
    if (number == 0) tile.cell = first_cell_;
    if (number + 1 == count_) tile.end_cell = last_end_cell_;
    return tile;
  }

 private:
  const ProbeLists& lists_;
  int count_ = 0;
  int first_tile_ = 0;
  int first_cell_ = 0;
  int last_end_cell_ = 0;
};

inline constexpr int probes_a_thread = 16;

// A block counts its probes in shared memory first, so that it takes room in each list only once.
static __global__ void __launch_bounds__(block_threads)
    list_probes_kernel(Probes probes, ProbeLists lists, bool counts_in_block) {
  extern __shared__ int block_counts[];
  const int thread = static_cast<int>(threadIdx.x);
  const int first = static_cast<int>(blockIdx.x) * block_threads * probes_a_thread + thread;
  const int end = lists.rows * probes.count;
  if (counts_in_block) {
    for (int cell = thread; cell < lists.cells; cell += block_threads) block_counts[cell] = 0;
    __syncthreads();
  }
  int cells[probes_a_thread];
  int places[probes_a_thread];
#pragma unroll
  for (int i = 0; i < probes_a_thread; ++i)
    cells[i] = first + i * block_threads < end ? probes.cells[first + i * block_threads] : -1;
#pragma unroll
  for (int i = 0; i < probes_a_thread; ++i) {
    if (cells[i] >= 0)
      places[i] = counts_in_block ? atomicAdd(block_counts + cells[i], 1) : atomicAdd(lists.counts + cells[i], 1);
  }
  if (counts_in_block) {
    __syncthreads();
    for (int cell = thread; cell < lists.cells; cell += block_threads) {
      if (block_counts[cell] > 0) block_counts[cell] = atomicAdd(lists.counts + cell, block_counts[cell]);
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < probes_a_thread; ++i) {
    if (cells[i] < 0) continue;
    const int probe = first + i * block_threads;
    const auto row = static_cast<int>(static_cast<unsigned>(probe) / static_cast<unsigned>(probes.count));
    const int place = places[i] + (counts_in_block ? block_counts[cells[i]] : 0);
    lists.visitors[Index{cells[i]} * lists.rows + place] = Visitor::of(row, probe - row * probes.count);
  }
}

// A warp lists the tiles of one cell, after those of all the earlier ones.
static __global__ void __launch_bounds__(block_threads) list_tiles_kernel(ProbeLists lists, const CodeScale* scales) {
  const int cell = static_cast<int>(thread_index() / warp_size);
  if (cell > lists.cells) return;
  const auto tiles_of = [&](int other) { return (lists.counts[other] + lists.tile_rows - 1) / lists.tile_rows; };
  int before = 0;
  for (int other = lane_index(); other < cell; other += warp_size) before += tiles_of(other);
  before = across_lanes(before);
  if (cell == lists.cells) {
    lists.counts[cell] = before;
    return;
  }
  const int halves = filled_halves(scales + Index{cell} * cell_places);
  for (int i = lane_index(); i < tiles_of(cell); i += warp_size)
    lists.tiles[before + i] = {cell, cell + 1, i * lists.tile_rows,
                               static_cast<short>(min(lists.counts[cell] - i * lists.tile_rows, lists.tile_rows)),
                               static_cast<short>(halves)};
}

}  // namespace shardrun::gpu
