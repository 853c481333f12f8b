// What the search makes of the products of codes. Four lanes share two rows, and each sees a quarter of a cell.
#pragma once

#include "kernels/cuda/kmeans/products.cuh"

namespace shardrun::gpu {

class CodeJudge {
 public:
  static constexpr bool meets_listed_cells = false;
  static constexpr bool needs_all_cells = false;  // of a row, in one block

  __device__ CodeJudge(const ProductJob& job, std::array<Visitor, 2> visitors, std::array<bool, 2> is_real)
      : job_(job),
        visitors_(visitors),
        is_real_(is_real),
        scales_{job.rows.scales[visitors[0].row()], job.rows.scales[visitors[1].row()]} {}

  __device__ void begin_cell(int /*cell*/) const {}
  __device__ void end_cell(int /*cell*/) const {}
  __device__ void finish() const {}

 protected:
  __device__ static int quarter() { return lane_index() % 4; }

  // Calls visit(j, row, products, scales) for the lane's places 8 j + 2 quarter() and the next.
  template <int N, class Visit>
  __device__ static void for_each_pair(const Products<N>& products, const CodeScale* cell_scales, Visit visit) {
    const auto* pairs = reinterpret_cast<const float4*>(cell_scales) + quarter();
#pragma unroll
    for (int j = 0; j < N / 8; ++j) {
      const float4 both = pairs[4 * j];
      const std::array scales{CodeScale{both.x, both.y}, CodeScale{both.z, both.w}};
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const int* pair = products.values + 4 * j + 2 * row;
        visit(j, row, float2{static_cast<float>(pair[0]), static_cast<float>(pair[1])}, scales);
      }
    }
  }

  __device__ int distance_bits(int row, float product, CodeScale centroid) const {
    return __float_as_int(
        code_distance(product, 2 * scales_[row].step, scales_[row].norm, centroid.step, centroid.norm));
  }

  const ProductJob& job_;
  std::array<Visitor, 2> visitors_;
  std::array<bool, 2> is_real_;
  std::array<CodeScale, 2> scales_;
};

// Writes every ShortRank, as short_rank_index() places them.
class AllRanks : public CodeJudge {
 public:
  struct Arguments {
    ShortRank* ranks;
  };

  __device__ AllRanks(const ProductJob& job, Arguments arguments, std::array<Visitor, 2> visitors,
                      std::array<bool, 2> is_real)
      : CodeJudge(job, visitors, is_real), ranks_(arguments.ranks) {}

  template <int N>
  __device__ void take(const Products<N>& products, int cell, int first, const CodeScale* cell_scales) const {
    uint4* to[2];
#pragma unroll
    for (int row = 0; row < 2; ++row)
      to[row] =
          reinterpret_cast<uint4*>(ranks_ + visitors_[row].row() * job_.centroids.count + cell * cell_places + first) +
          quarter();
    unsigned pairs[2][4];
    for_each_pair(products, cell_scales, [&](int j, int row, float2 pair, auto scales) {
      static_assert(short_rank_shift == 15);
      pairs[row][j % 4] =
          __byte_perm(2U * distance_bits(row, pair.x, scales[0]), 2U * distance_bits(row, pair.y, scales[1]), 0x7632);
      if (j % 4 == 3 && is_real_[row] && cell_scales[j / 4 * 32].norm != vacant_norm)
        to[row][j / 4 * 4] = {pairs[row][0], pairs[row][1], pairs[row][2], pairs[row][3]};
    });
  }

 private:
  ShortRank* ranks_;
};

__device__ inline void offer_ranks(BestTwo& two, int low, int high) {
  two = {min(two.best, low), min(min(two.second, high), max(two.best, low))};
}

struct BestTwoTable {
  BestTwo* found;
  int probes;
  int rank_mask = rank_bits_above_place;  // from a register, masking and adding the place are one instruction

  __device__ BestTwo& at(const ProbeLists& lists, Visitor visitor, int cell) const {
    return found[Index{visitor.row()} * probes + (lists.are_listed() ? visitor.probe() : cell)];
  }
};

// Writes the best two of each cell, or `ByClass` the best two of its classes' best.
template <bool ByClass>
class BestTwoRanks : public CodeJudge {
 public:
  using Arguments = BestTwoTable;
  static constexpr bool meets_listed_cells = ByClass;

  __device__ BestTwoRanks(const ProductJob& job, const BestTwoTable& table, std::array<Visitor, 2> visitors,
                          std::array<bool, 2> is_real)
      : CodeJudge(job, visitors, is_real), table_(table) {}

  __device__ void begin_cell(int /*cell*/) { twos_[0] = twos_[1] = {rank_bits, rank_bits}; }

  template <int N>
  __device__ void take(const Products<N>& products, int /*cell*/, int first, const CodeScale* cell_scales) {
    constexpr int runs = N / class_run;
    const int mask = table_.rank_mask;
    BestTwo twos[2]{{rank_bits, rank_bits}, {rank_bits, rank_bits}};
    int by_class[2][runs][2];
    // The rest of the place is added later, since it changes no order within a lane.
    for_each_pair(products, cell_scales, [&](int j, int row, float2 pair, auto scales) {
      const int even = (distance_bits(row, pair.x, scales[0]) & mask) | (8 * j);
      const int odd = (distance_bits(row, pair.y, scales[1]) & mask) | (8 * j + 1);
      if constexpr (ByClass) {
        int (&best)[2] = by_class[row][8 * j / class_run];
        best[0] = 8 * j % class_run == 0 ? even : min(best[0], even);
        best[1] = 8 * j % class_run == 0 ? odd : min(best[1], odd);
        if (8 * (j + 1) % class_run == 0) offer_ranks(twos[row], min(best[0], best[1]), max(best[0], best[1]));
      } else {
        offer_ranks(twos[row], min(even, odd), max(even, odd));
      }
    });
    const int rest = first | 2 * quarter();
#pragma unroll
    for (int row = 0; row < 2; ++row) offer_ranks(twos_[row], twos[row].best | rest, twos[row].second | rest);
  }

  // The even lanes gather the first row's, and the odd ones the second's.
  __device__ void end_cell(int cell) const {
    const bool is_odd = quarter() % 2 != 0;
    const auto of_row = [&](bool second) {
      return BestTwo{second ? twos_[1].best : twos_[0].best, second ? twos_[1].second : twos_[0].second};
    };
    BestTwo mine = of_row(is_odd);
    const BestTwo beside = from_partner(of_row(!is_odd), 1);
    offer_ranks(mine, beside.best, beside.second);
    const BestTwo across = from_partner(mine, 2);
    offer_ranks(mine, across.best, across.second);
    const Visitor visitor{is_odd ? visitors_[1].packed : visitors_[0].packed};
    if (quarter() < 2 && (is_odd ? is_real_[1] : is_real_[0])) table_.at(job_.lists, visitor, cell) = mine;
  }

 private:
  const BestTwoTable& table_;
  BestTwo twos_[2];
};

struct RivalSearch {
  const HalfCell* halves;
  const float* reach;
  Rivals rivals;
};

// Lists the centroids that come within a row's reach.
class RivalLists : public CodeJudge {
 public:
  using Arguments = RivalSearch;
  static constexpr bool needs_all_cells = true;

  __device__ RivalLists(const ProductJob& job, const RivalSearch& search, std::array<Visitor, 2> visitors,
                        std::array<bool, 2> is_real)
      : CodeJudge(job, visitors, is_real), search_(search) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      reach_[row] = is_real[row] ? search.reach[visitors[row].row()] : -1;
      per_step_[row] = 0.5F / scales_[row].step;
    }
  }

  __device__ void begin_cell(int cell) {
    halves_[0] = search_.halves[2 * cell];
    halves_[1] = search_.halves[2 * cell + 1];
  }

  template <int N>
  __device__ void take(const Products<N>& products, int cell, int first, const CodeScale* cell_scales) {
#pragma unroll
    for (int part = 0; part < N / half_cell; ++part) {
      Products<half_cell> some;
#pragma unroll
      for (int i = 0; i < half_cell / 2; ++i) some.values[i] = products.values[part * half_cell / 2 + i];
      const int place = first + part * half_cell;
      take_half(some, place == 0 ? halves_[0] : halves_[1], cell * cell_places + place, cell_scales + part * half_cell);
    }
  }

  __device__ void finish() const {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      if (quarter() == 0 && is_real_[row]) search_.rivals.counts[visitors_[row].row()] = counts_[row];
    }
  }

 private:
  __device__ void take_half(const Products<half_cell>& products, HalfCell half, int first, const CodeScale* scales) {
    float offsets[2];
#pragma unroll
    for (int row = 0; row < 2; ++row)
      offsets[row] =
          (scales_[row].norm - rival_threshold(reach_[row], half.largest_error, scales_[row].norm)) * per_step_[row];
    // The distance less the threshold, over twice the row's step. It falls as the product rises and the norm falls.
    const auto excess = [&](int row, float product, CodeScale centroid) {
      return fmaf(-centroid.step, product, fmaf(centroid.norm, per_step_[row], offsets[row]));
    };
    bool may_have_rivals = false;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      int largest[2]{products.values[2 * row], products.values[2 * row + 1]};
#pragma unroll
      for (int i = 2; i < half_cell / 4; ++i)
        largest[i / 2 % 2] = max(largest[i / 2 % 2], products.values[i / 2 * 4 + 2 * row + i % 2]);
      may_have_rivals |=
          excess(row, static_cast<float>(max(largest[0], largest[1])), {half.step, half.least_norm}) <= 0;
    }
    if (__any_sync(whole_warp, may_have_rivals) == 0) return;

    unsigned masks[2]{};
    for_each_pair(products, scales, [&](int /*j*/, int row, float2 pair, auto both) {
      masks[row] = __funnelshift_l(__float_as_uint(excess(row, pair.x, both[0])), masks[row], 1);
      masks[row] = __funnelshift_l(__float_as_uint(excess(row, pair.y, both[1])), masks[row], 1);
    });
    append(first, masks);
  }

  // The four lanes of a row keep the same count, and write one after another. The whole warp calls this.
  __device__ void append(int first, const unsigned (&masks)[2]) {
    const Rivals& rivals = search_.rivals;
    const int mine = __popc(masks[0]) + (__popc(masks[1]) << 16);
    const int beside = from_partner(mine, 1);
    const int across = from_partner(mine + beside, 2);
    const int before = (quarter() % 2 != 0 ? beside : 0) + (quarter() >= 2 ? across : 0);
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      int at = counts_[row] + (before >> 16 * row & 0xffff);
      counts_[row] += (mine + beside + across) >> 16 * row & 0xffff;
#pragma unroll 1
      for (unsigned mask = masks[row]; mask != 0 && at < rivals.capacity; mask &= mask - 1, ++at) {
        const int number = 32 - __ffs(static_cast<int>(mask));
        rivals.places[Index{visitors_[row].row()} * rivals.capacity + at] =
            first + number / 2 * 8 + 2 * quarter() + number % 2;
      }
    }
    __syncwarp();
  }

  const RivalSearch& search_;
  float reach_[2];
  float per_step_[2];
  HalfCell halves_[2];
  int counts_[2]{};
};

}  // namespace shardrun::gpu
