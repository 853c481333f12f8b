// Multiplies 8-bit codes on the tensor cores, a tile of rows by a cell at a time, and lets a Judge act on the products.
//
// A block stays resident and takes its share of the tiles. Four warps load, and each group of four others multiplies 64
// rows. A Judge serves one lane's two rows:
//
//   Judge(job, its own arguments, visitors, is_real)
//   begin_cell(cell)      before its products, which hide what this loads
//   take(products, cell, first place, the scales from that place on, in shared memory)
//   end_cell(cell)
//   finish()
#pragma once

#include "kernels/cuda/kmeans/code_loading.cuh"

namespace shardrun::gpu {

// Two groups meet a whole cell at once. Codes of one or two chunks leave the tensor cores little to do, and are bound
// by the judging. Four groups then hide more latency, and have registers for half a cell.
template <int Groups>
struct ProductShape {
  static constexpr int tile_rows = 64 * Groups;
  static constexpr int threads = (Groups + 1) * group_threads;
  static constexpr int judging_registers = Groups == 2 ? 232 : 104;
  static constexpr int loading_registers = Groups == 2 ? 40 : 64;
};

// In the order of Scores.
template <int N>
struct Products {
  int values[N / 2];
};

inline constexpr int step_bytes = 32;

// These add the products of one chunk, which start from zero unless `accumulate`.
template <int N, int Steps>
__device__ void multiply_codes(Products<N>& products, unsigned rows, unsigned centroids,
                               std::integral_constant<int, Steps> /*steps*/, bool accumulate) {
  // Groups of 8 rows lie 1024 bytes apart, and the highest bits name the 128-byte swizzle.
  const auto descriptor = [](unsigned address) {
    return ((address & 0x3ffff) >> 4) | (std::uint64_t{1} << 16) | (std::uint64_t{swizzle_bytes / 16} << 32) |
           (std::uint64_t{1} << 62);
  };
  int (&d)[N / 2] = products.values;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int step = 0; step < Steps; ++step) {
    const std::uint64_t left = descriptor(rows) + step * step_bytes / 16;
    const std::uint64_t right = descriptor(centroids) + step * step_bytes / 16;
    const int adds = accumulate || step > 0 ? 1 : 0;
    // clang-format off
    if constexpr (N == 128) {
      asm volatile("{.reg .pred p; setp.ne.b32 p, %66, 0; wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 {"
                   SHARDRUN_FIRST_64 "}, %64, %65, p;}"
                   : SHARDRUN_OPERANDS_64("+r", 0) : "l"(left), "l"(right), "r"(adds));
    } else {
      asm volatile("{.reg .pred p; setp.ne.b32 p, %130, 0; wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {"
                   SHARDRUN_FIRST_128 "}, %128, %129, p;}"
                   : SHARDRUN_OPERANDS_64("+r", 0), SHARDRUN_OPERANDS_64("+r", 64) : "l"(left), "l"(right), "r"(adds));
    }
    // clang-format on
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  // Keeps the compiler from reading a product before the wait.
#pragma unroll
  for (int& value : products.values) asm volatile("" : "+r"(value)::"memory");
}

template <int N>
__device__ void multiply_codes(Products<N>& products, unsigned rows, unsigned centroids, int steps, bool accumulate) {
  const auto mma = [](int* d, uint4 left, unsigned low, unsigned high) {  // NOLINT(readability-non-const-parameter)
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
        "%3};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
        : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(low), "r"(high));
  };
  const int lane = lane_index();
  const int row = static_cast<int>(threadIdx.x) % group_threads / warp_size * 16 + lane % 16;
  if (!accumulate) products = {};
  for (int step = 0; step < steps; ++step) {
    const uint4 left = load_blocks(rows + swizzled(row, 2 * step + lane / 16));
    const unsigned first = centroids + swizzled(lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2);
#pragma unroll
    for (int j = 0; j < N / 16; ++j) {
      const uint4 right = load_blocks(first + j * 16 * chunk_bytes);
      mma(products.values + 8 * j, left, right.x, right.y);
      mma(products.values + 8 * j + 4, left, right.z, right.w);
    }
  }
}

// Where a lane's first row lies in the tile. Its second lies 8 further on.
__device__ inline int lanes_first_row() { return static_cast<int>(threadIdx.x) / warp_size * 16 + lane_index() / 4; }

// One group's places in the three rings.
struct ProductRings {
  Ring rows;
  Ring cells;
  Ring scales;
  unsigned row_offset;

  __device__ const CodeScale* cell_scales() const {
    return static_cast<const CodeScale*>(__cvta_shared_to_generic(scales.slot()));
  }

  __device__ void wait_for_codes() const {
    rows.wait_until_filled();
    cells.wait_until_filled();
  }

  __device__ void pass_codes(bool frees_rows) {
    if (frees_rows) rows.release();
    cells.release();
    rows.advance();
    cells.advance();
  }
};

inline constexpr int chunk_steps_of_codes = chunk_bytes / step_bytes;

// Two groups that started each cell together would both wait for the tensor cores, and then both leave them idle. So a
// group starts only once the other has.
struct Turns {
  __device__ static int group() { return static_cast<int>(threadIdx.x) / group_threads; }
  __device__ static void wait() {
    asm volatile("bar.sync %0, %1;" ::"r"(1 + group()), "n"(2 * group_threads) : "memory");
  }
  __device__ static void pass() {
    asm volatile("bar.arrive %0, %1;" ::"r"(2 - group()), "n"(2 * group_threads) : "memory");
  }
};

template <int N, class Judge>
__device__ void meet_at_once(const ProductJob& job, ProductRings& rings, bool frees_rows, Judge& judge, int cell) {
  constexpr int full = chunk_steps_of_codes;
  Products<N> products;
  const auto add_chunk = [&](auto steps, int chunk) {
    rings.wait_for_codes();
    if (chunk == 0) Turns::pass();
    multiply_codes(products, rings.rows.slot() + rings.row_offset, rings.cells.slot(), steps, chunk > 0);
    rings.pass_codes(frees_rows);
  };
  Turns::wait();
#pragma unroll 1
  for (int chunk = 0; chunk + 1 < job.chunks; ++chunk)
    with_steps<full, full>(full, [&](auto steps) { add_chunk(steps, chunk); });
  with_steps<1, full>(static_cast<int>(job.rows.coding.width) / step_bytes - (job.chunks - 1) * full,
                      [&](auto steps) { add_chunk(steps, job.chunks - 1); });
  rings.scales.wait_until_filled();
  judge.take(products, cell, 0, rings.cell_scales());
}

template <int Chunks, class Judge>
__device__ void meet_half_cells(const ProductJob& job, ProductRings& rings, bool frees_rows, Judge& judge, int cell) {
  constexpr int half = half_cell;
  constexpr int full = chunk_steps_of_codes;
  // Both halves of the cell meet every chunk, so the first of two chunks stays in its slots until the end.
  ProductRings front = rings;
  if constexpr (Chunks == 2) {
    front.wait_for_codes();
    rings.rows.advance();
    rings.cells.advance();
  }
  rings.wait_for_codes();
  rings.scales.wait_until_filled();
  const int end = half * from_lane(filled_halves(rings.cell_scales()), 0);
#pragma unroll 1
  for (int first = 0; first < end; first += half) {
    Products<half> products;
    const auto add_chunk = [&](const ProductRings& at, auto steps, bool accumulate) {
      multiply_codes(products, at.rows.slot() + at.row_offset, at.cells.slot() + first * chunk_bytes, steps,
                     accumulate);
    };
    if constexpr (Chunks == 2) with_steps<full, full>(full, [&](auto steps) { add_chunk(front, steps, false); });
    with_steps<1, full>(static_cast<int>(job.rows.coding.width) / step_bytes - (Chunks - 1) * full,
                        [&](auto steps) { add_chunk(rings, steps, Chunks == 2); });
    if (first + half == end) {
      if constexpr (Chunks == 2) front.pass_codes(frees_rows);
      rings.pass_codes(frees_rows);
    }
    judge.take(products, cell, first, rings.cell_scales() + first);
  }
}

template <int Groups, class Judge>
__device__ void judge_tiles(const ProductJob& job, const typename Judge::Arguments& arguments, ProductRings rings) {
  const ProbeLists& lists = job.lists;
  const int place = lanes_first_row();
  const auto look_up = [&](CodeTile tile) {
    return std::array{lists.visitor(tile, place), lists.visitor(tile, place + 8)};
  };
  auto coming = look_up(BlockTiles(lists)[0]);
  if (Groups == 2 && Turns::group() == 1) Turns::pass();
  for_each_code_tile(lists, [&](CodeTile tile, CodeTile next) {
    Judge judge(job, arguments, coming, {place < tile.count, place + 8 < tile.count});
    coming = look_up(next);
    const int halves = Judge::meets_listed_cells ? from_lane(int{tile.halves}, 0) : 2;
    const Ring first_rows = rings.rows;
    const int end = tile.end_cell;
    for (int cell = tile.cell; cell < end; ++cell) {
      if (job.keeps_rows) rings.rows = first_rows;
      const bool frees_rows = !job.keeps_rows || cell + 1 == end;
      judge.begin_cell(cell);
      if constexpr (Groups == 2) {
        halves == 2 ? meet_at_once<cell_places>(job, rings, frees_rows, judge, cell)
                    : meet_at_once<half_cell>(job, rings, frees_rows, judge, cell);
      } else {
        job.chunks == 1 ? meet_half_cells<1>(job, rings, frees_rows, judge, cell)
                        : meet_half_cells<2>(job, rings, frees_rows, judge, cell);
      }
      rings.scales.release();
      rings.scales.advance();
      judge.end_cell(cell);
    }
    judge.finish();
  });
  if (Groups == 2 && Turns::group() == 0) Turns::wait();
}

template <int Groups, class Judge>
__global__ void __launch_bounds__(ProductShape<Groups>::threads, 1)
    products_kernel(const __grid_constant__ ProductJob job,
                    const __grid_constant__ typename Judge::Arguments arguments) {
  using Shape = ProductShape<Groups>;
  constexpr int judging_warps = Groups * group_threads / warp_size;
  extern __shared__ __align__(swizzle_bytes) std::byte code_slots[];
  __shared__ RingBarriers row_barriers;
  __shared__ RingBarriers cell_barriers;
  __shared__ RingBarriers scale_barriers;
  if (threadIdx.x == 0) {
    row_barriers.initialize(judging_warps, gathering_threads);
    cell_barriers.initialize(judging_warps);
    scale_barriers.initialize(judging_warps);
  }
  __syncthreads();
  const Ring rows(row_barriers, shared_address(code_slots), job.row_slots, Shape::tile_rows * chunk_bytes);
  const Ring cells(cell_barriers, rows.end(), job.cell_slots, cell_slot_bytes);
  const Ring scales(scale_barriers, cells.end(), job.scale_slots, scale_slot_bytes);
  // The shuffle tells the compiler that the whole warp has one value.
  const int warp = __shfl_sync(whole_warp, static_cast<int>(threadIdx.x) / warp_size, 0);
  if (warp >= judging_warps) {
    if constexpr (built_for_hopper) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Shape::loading_registers));
    if (warp < judging_warps + gathering_threads / warp_size) return gather_rows<Shape::tile_rows>(job, rows);
    warp % 2 == 0 ? load_cells(job, cells) : load_scales(job, scales);
  } else {
    if constexpr (built_for_hopper) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Shape::judging_registers));
    judge_tiles<Groups, Judge>(job, arguments,
                               {rows, cells, scales, static_cast<unsigned>(warp / 4 * 64 * chunk_bytes)});
  }
}

}  // namespace shardrun::gpu
