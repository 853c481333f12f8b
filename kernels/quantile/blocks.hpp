// The kernels that filter, count and group blocks of keys.
#pragma once

#include "kernels/quantile/brackets.hpp"

namespace shardrun::quantile {

// shared_add() for a word that many threads may want at once. Those of a warp then make one addition together.
SHARDRUN_HD inline std::int64_t crowded_add(std::int64_t* word, std::int64_t value) {
#ifdef __CUDA_ARCH__
  const unsigned active = __activemask();
  const unsigned peers =
      __match_any_sync(active, reinterpret_cast<unsigned long long>(word)) & __match_any_sync(active, value);
  const int ahead = __popc(peers & ((1U << threadIdx.x % 32) - 1));
  const std::int64_t before = ahead == 0 ? shared_add(word, value * __popc(peers)) : 0;
  return __shfl_sync(peers, before, __ffs(peers) - 1) + value * ahead;
#else
  return shared_add(word, value);
#endif
}

// Keys and their cells, which are numbered within a box of cells. Either every key has its cell in `cells`, where a
// negative one leaves it out, or the block is dense: its keys go in runs of one length, for the cells from
// `first_cell`.
struct KeyBlock {
  void* keys = nullptr;
  std::int32_t* cells = nullptr;
  Index size = 0;
  std::int32_t first_cell = 0;
  std::int32_t run = 0;

  bool is_dense() const { return cells == nullptr; }
};

// Calls body(cell, keys, count) for short pieces of a block, each of one cell.
template <class K, class Body, int Piece>
struct ByPiece {
  KeyBlock block;
  Body body;

  SHARDRUN_HD void operator()(Index i) const {
    if (block.cells[i] >= 0) body(block.cells[i], static_cast<const K*>(block.keys) + i, 1);
  }

  SHARDRUN_HD void operator()(Index run, Index piece) const {
    const K* keys = static_cast<const K*>(block.keys) + run * block.run + piece * Piece;
    body(block.first_cell + run, keys, static_cast<int>(std::min<Index>(Piece, block.run - piece * Piece)));
  }
};

// kernels/cpu/quantile.cpp and kernels/cuda/quantile.cu each define this over ByPiece.
template <class Loops, class Body>
void for_each_piece(Loops& loops, Index key_bytes, const KeyBlock& block, const Body& body);

// A kernel that applies `body` to each piece of a block.
template <class Body>
struct OverBlock {
  Index key_bytes;
  KeyBlock block;
  Body body;

  template <class Loops>
  void operator()(Loops& loops) const {
    for_each_piece(loops, key_bytes, block, body);
  }
};

// Counts keys in the bins of their brackets, and finds each bracket's extremes.
struct CountInBins {
  Brackets brackets;
  Binning binning;
  std::int64_t* counts;    // binning.words() for each bracket
  std::int64_t* extremes;  // the least key above its gap, and the complement of the greatest up to there

  template <class K>
  SHARDRUN_HD void operator()(Index cell, const K* keys, int size) const {
    for (Index i = cell * brackets.per_cell; i < (cell + 1) * brackets.per_cell; ++i) {
      const Bracket bracket = brackets.all[i];
      const int inside = bracket.count_among(keys, size);
      if (inside == 0) continue;
      note_extremes(bracket, extremes + 2 * i, keys, size);
      if (bracket.has_gap()) continue;
      std::int64_t* words = counts + i * binning.words();
      if (binning.bits == 0) {
        crowded_add(words, inside);
        continue;
      }
      const Binning local = binning;  // which the counts cannot alias
      const BinOfKey<K> bin_of(bracket, local);
      for (int at = 0; at < size; ++at) {
        if (!bracket.holds(keys[at])) continue;
        const Index bin = bin_of(keys[at]);
        crowded_add(words + local.word_of(bin), std::int64_t{1} << local.first_bit_of(bin));
      }
    }
  }

 private:
  template <class K>
  SHARDRUN_HD static void note_extremes(const Bracket& bracket, std::int64_t* pair, const K* keys, int size) {
    const auto first = static_cast<K>(bracket.has_gap() ? bracket.gap + 1 : bracket.low);
    const auto last = static_cast<K>(bracket.has_gap() ? bracket.gap : bracket.high);
    K least = missing_key<K>;
    K greatest = std::numeric_limits<K>::min();
    for (int at = 0; at < size; ++at) {
      least = std::min(least, either<K>(keys[at] >= first, keys[at], missing_key<K>));
      greatest = std::max(greatest, either<K>(keys[at] <= last, keys[at], std::numeric_limits<K>::min()));
    }
    shared_min(pair, least);
    shared_min(pair + 1, ~std::int64_t{greatest});
  }
};

// Appends the candidates to a block that is not dense: the keys that lie in any of their cell's brackets.
struct PickCandidates {
  Brackets brackets;
  KeyBlock to;
  std::int64_t* picked;

  template <class K>
  SHARDRUN_HD void operator()(Index cell, const K* keys, int size) const {
    const Bracket* mine = brackets.all + cell * brackets.per_cell;
    for (Index i = 0; i < brackets.per_cell; ++i) {
      const Bracket bracket = mine[i];
      for (int at = 0, left = bracket.count_among(keys, size); left > 0; ++at) {
        if (!bracket.holds(keys[at])) continue;
        --left;
        bool is_new = true;
        for (Index j = 0; j < i; ++j) is_new &= mine[j].is_settled() || !mine[j].holds(keys[at]);
        if (!is_new) continue;
        const Index place = crowded_add(picked, 1);
        static_cast<K*>(to.keys)[place] = keys[at];
        to.cells[place] = static_cast<std::int32_t>(cell);
      }
    }
  }
};

// The two steps of a counting sort, by cell or by bucket of cells. Without `to`, it adds up the keys of each in
// `cursors`. With `to`, it puts them where the cursors point, and moves those on.
struct SortStep {
  const std::uint16_t* bucket_of_cell;  // null to sort by cell,
  Index first_cell;                     // from this one on
  std::int64_t* cursors;
  KeyBlock to;

  template <class K>
  SHARDRUN_HD void operator()(Index cell, const K* keys, int size) const {
    const Index place =
        crowded_add(cursors + (bucket_of_cell == nullptr ? cell - first_cell : bucket_of_cell[cell]), size);
    if (to.keys == nullptr) return;
    for (int at = 0; at < size; ++at) static_cast<K*>(to.keys)[place + at] = keys[at];
    for (int at = 0; to.cells != nullptr && at < size; ++at) to.cells[place + at] = static_cast<std::int32_t>(cell);
  }
};

// Comes between those steps: gives each count a place of its own, in any order.
struct Allot {
  const std::int64_t* counts;
  Index size;
  std::int64_t* cursors;
  std::int64_t* total;  // zero at first

  template <class Loops>
  void operator()(Loops& loops) const {
    const Allot self = *this;
    loops.for_each_scalar(size,
                          [=] SHARDRUN_HD(Index i) { self.cursors[i] = crowded_add(self.total, self.counts[i]); });
  }
};

}  // namespace shardrun::quantile
