// Brings 8-bit codes into three rings of shared memory: of rows, of cells and of the cells' scales. Each ring has its
// own warps, so that none waits for another.
#pragma once

#include <cuda.h>

#include "kernels/cuda/kmeans/multiply.cuh"
#include "kernels/cuda/kmeans/probe_lists.cuh"

namespace shardrun::gpu {

// A slot holds this many columns of a tile's rows, or of a cell's centroids.
inline constexpr int chunk_bytes = 128;
inline constexpr int cell_slot_bytes = cell_places * chunk_bytes;
inline constexpr int scale_slot_bytes = cell_places * sizeof(CodeScale);
inline constexpr int swizzle_bytes = 1024;
inline constexpr int gathering_threads = 2 * warp_size;

// Tells Hopper's copy engine how to cut the centroids into slots.
inline CUtensorMap map_cells(const Codes& centroids) {
  static const auto encode = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault), "starting");
#else
    check(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault), "starting");
#endif
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  const std::array<cuuint64_t, 2> shape{static_cast<cuuint64_t>(centroids.coding.width),
                                        static_cast<cuuint64_t>(centroids.count)};
  const std::array<cuuint32_t, 2> box{chunk_bytes, half_cell};
  const std::array<cuuint32_t, 2> steps{1, 1};
  CUtensorMap map;
  if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, centroids.values, shape.data(), shape.data(), box.data(),
             steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
    check(cudaErrorInvalidValue, "describing the centroids");
  return map;
}

struct ProductJob {
  CUtensorMap cell_map;
  Codes rows;
  Codes centroids;
  ProbeLists lists;
  int chunks = 0;
  int row_slots = 0;
  int cell_slots = 0;
  int scale_slots = 0;
  bool keeps_rows = false;  // in shared memory, while they meet every cell

  static ProductJob of(const Codes& rows, const Codes& centroids, const ProbeLists& lists, const Stream& stream) {
    ProductJob job{stream.is_hopper ? map_cells(centroids) : CUtensorMap{}, rows, centroids, lists,
                   static_cast<int>(ceil_div(rows.coding.width, chunk_bytes))};
    const int row_slot_bytes = job.row_slot_bytes();
    const int room = stream.shared_bytes - scale_slot_bytes;
    job.keeps_rows = lists.visitors == nullptr && job.chunks <= max_ring_slots &&
                     job.chunks * row_slot_bytes + 3 * cell_slot_bytes <= room;
    // Short products leave no time to fetch the next scales, so those need more slots.
    const int for_codes = job.chunks <= 4 && room > 6 * cell_slot_bytes ? room - 3 * scale_slot_bytes : room;
    job.cell_slots = job.keeps_rows ? std::min((for_codes - job.chunks * row_slot_bytes) / cell_slot_bytes, 4)
                                    : for_codes / (row_slot_bytes + cell_slot_bytes);
    job.row_slots = std::min((for_codes - job.cell_slots * cell_slot_bytes) / row_slot_bytes, max_ring_slots);
    job.scale_slots = std::min((stream.shared_bytes - job.shared_bytes()) / scale_slot_bytes, 4);
    return job;
  }

  SHARDRUN_HD int row_slot_bytes() const { return lists.tile_rows * chunk_bytes; }
  int shared_bytes() const {
    return row_slots * row_slot_bytes() + cell_slots * cell_slot_bytes + scale_slots * scale_slot_bytes;
  }
};

// The 16-byte pieces of a row in a slot are swizzled by its number, as wgmma expects, which also keeps them from
// meeting in one bank.
__device__ inline unsigned swizzled(int row, int piece) { return row * chunk_bytes + (piece ^ row % 8) * piece_bytes; }

// Calls visit(tile, next tile) for the block's tiles. Each is looked up two tiles ahead.
template <class Visit>
__device__ void for_each_code_tile(const ProbeLists& lists, Visit visit) {
  const BlockTiles tiles(lists);
  CodeTile tile = tiles[0];
  CodeTile next = tiles[1];
  for (int number = 0; number < tiles.count(); ++number) {
    const CodeTile after_next = tiles[number + 2];
    visit(tile, next);
    tile = next;
    next = after_next;
  }
}

// The pieces beyond a code's width are left as they are, and never multiplied.
template <int TileRows>
__device__ void gather_rows(const ProductJob& job, Ring rows) {
  constexpr int rows_at_once = gathering_threads / 8;
  constexpr int shares = TileRows / gathering_threads;
  const int piece = static_cast<int>(threadIdx.x) % 8;
  const int first_row = static_cast<int>(threadIdx.x) % gathering_threads / 8;
  const unsigned offset = swizzled(first_row, piece);
  const auto width = static_cast<int>(job.rows.coding.width);
  const ProbeLists& lists = job.lists;

  // The eight lanes that copy the same rows share the looking up, a tile ahead.
  const auto look_up = [&](CodeTile tile) {
    std::array<Visitor, shares> visitors;
#pragma unroll
    for (int i = 0; i < shares; ++i) visitors[i] = lists.visitor(tile, first_row + (8 * i + piece) * rows_at_once);
    return visitors;
  };
  auto coming = look_up(BlockTiles(lists)[0]);
  for_each_code_tile(lists, [&](CodeTile tile, CodeTile next) {
    const auto visitors = coming;
    coming = look_up(next);
    for (int cell = tile.cell; cell < (job.keeps_rows ? tile.cell + 1 : tile.end_cell); ++cell) {
      for (int chunk = 0; chunk < job.chunks; ++chunk) {
        const int column = chunk * chunk_bytes + piece * piece_bytes;
        rows.wait_until_freed();
#pragma unroll
        for (int turn = 0; turn < 8 * shares; ++turn) {
          const Index row = __shfl_sync(whole_warp, visitors[turn / 8].row(), turn % 8, 8);
          if (column < width)
            copy_piece(rows.slot() + offset + turn * rows_at_once * chunk_bytes,
                       job.rows.values + column + row * width);
        }
        rows.end_copies();
      }
    }
  });
  asm volatile("cp.async.wait_all;" ::: "memory");
}

// These two take one warp each.
__device__ inline void load_cells(const ProductJob& job, Ring cells) {
  const Index width = job.centroids.coding.width;
  for_each_code_tile(job.lists, [&](CodeTile tile, CodeTile /*next*/) {
    for (int cell = tile.cell; cell < tile.end_cell; ++cell) {
      for (int column = 0; column < width; column += chunk_bytes) {
        cells.begin_fill(tile.halves * half_cell * chunk_bytes);
        if constexpr (built_for_hopper) {
          for (int first = 0; first < tile.halves * half_cell; first += half_cell)
            cells.copy_box(first * chunk_bytes, &job.cell_map, column, cell * cell_places + first);
        } else if (const int piece = lane_index() % 8; column + piece * piece_bytes < width) {
          const std::byte* from =
              job.centroids.values + Index{cell} * cell_places * width + column + piece * piece_bytes;
          for (int place = lane_index() / 8; place < tile.halves * half_cell; place += warp_size / 8)
            copy_piece(cells.slot() + swizzled(place, piece), from + place * width);
        }
        cells.end_fill();
      }
    }
  });
  Ring::finish_fills();
}

__device__ inline void load_scales(const ProductJob& job, Ring scales) {
  for_each_code_tile(job.lists, [&](CodeTile tile, CodeTile /*next*/) {
    for (int cell = tile.cell; cell < tile.end_cell; ++cell) {
      scales.begin_fill(scale_slot_bytes);
      scales.copy(0, reinterpret_cast<const std::byte*>(job.centroids.scales + Index{cell} * cell_places),
                  scale_slot_bytes);
      scales.end_fill();
    }
  });
  Ring::finish_fills();
}

}  // namespace shardrun::gpu
