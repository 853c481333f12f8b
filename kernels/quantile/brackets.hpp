// Narrows the search for a quantile by counting: a pass counts the keys of a bracket in bins, and the bin that holds
// the quantile's rank becomes the next bracket.
#pragma once

#include "kernels/quantile/order.hpp"

namespace shardrun::quantile {

// Rounded down, and without overflow.
template <class K>
SHARDRUN_HD K middle(K low, K high) {
  return (low & high) + ((low ^ high) >> 1);
}

// A range of keys, both ends included, that holds the two neighbours of a quantile of one cell.
struct Bracket {
  static constexpr std::int64_t no_gap = std::numeric_limits<std::int64_t>::min();

  std::int64_t low = 0;
  std::int64_t high = 0;
  // If the neighbours fell into two bins, the lower is the greatest key up to this one, and the upper is the next.
  std::int64_t gap = no_gap;
  Index below = 0;  // how many of the cell's keys lie below the bracket,
  Index count = 0;  // in it,
  Index total = 0;  // and anywhere

  // The ends are then the neighbours themselves.
  SHARDRUN_HD bool is_settled() const { return count == 0; }
  SHARDRUN_HD bool has_gap() const { return gap != no_gap; }

  template <class K>
  SHARDRUN_HD bool holds(K key) const {
    const auto first = static_cast<Bits<K>>(low);
    return static_cast<Bits<K>>(key) - first <= static_cast<Bits<K>>(high) - first;
  }

  // A settled bracket wants no more keys.
  template <class K>
  SHARDRUN_HD int count_among(const K* keys, int size) const {
    int inside = 0;
    if (is_settled()) return inside;
    for (int at = 0; at < size; ++at) inside += holds(keys[at]) ? 1 : 0;
    return inside;
  }

  SHARDRUN_HD static Bracket settled(std::int64_t lower, std::int64_t upper, Index total) {
    return {lower, upper, no_gap, 0, 0, total};
  }

  // Of all the keys of a cell. With no value, or with a NaN, every quantile is NaN.
  template <class K>
  SHARDRUN_HD static Bracket around(std::int64_t least, std::int64_t greatest, Index total) {
    if (total == 0 || greatest == nan_key<K>) return settled(nan_key<K>, nan_key<K>, total);
    return {least, greatest, no_gap, 0, least == greatest ? 0 : total, total};
  }
};

// Each cell has one for every quantile, or one that they share.
struct Brackets {
  const Bracket* all = nullptr;
  Index per_cell = 1;
};

// How one pass divides every bracket. Bin 0 holds only its lowest key, since ties gather there, such as days without
// rain. The other 2^bits bins share the rest.
struct Binning {
  int bits = 0;  // with none, the pass finds only the count and the extremes
  // Bins of equal width in value suit a bracket around zero, where most keys are tiny numbers, and all get used in a
  // narrow one. But only bins of equal width in key are sure to end the search.
  bool may_be_linear = false;
  int counter_shift = 0;  // 2^counter_shift counters share a word

  SHARDRUN_HD Index bins() const { return bits == 0 ? 1 : (Index{1} << bits) + 1; }
  SHARDRUN_HD Index words() const { return ((bins() - 1) >> counter_shift) + 1; }
  SHARDRUN_HD Index word_of(Index bin) const { return bin >> counter_shift; }
  SHARDRUN_HD int first_bit_of(Index bin) const { return static_cast<int>(bin << (6 - counter_shift)) & 63; }

  Index count_in(const std::int64_t* words, Index bin) const {
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - (64 >> counter_shift));
    return static_cast<Index>(static_cast<std::uint64_t>(words[word_of(bin)] >> first_bit_of(bin)) & mask);
  }
};

// The bin of each key in a bracket. It never falls as the key rises.
template <class K>
class BinOfKey {
 public:
  SHARDRUN_HD BinOfKey(const Bracket& bracket, Binning binning)
      : low_(static_cast<K>(bracket.low)),
        shift_(std::max(bit_width(distance(static_cast<K>(bracket.high)) - 1) - binning.bits, 0)),
        last_(binning.bins() - 1),
        origin_(value_of(low_)) {
    if (!binning.may_be_linear) return;
    const double high = value_of(static_cast<K>(bracket.high));
    if (origin_ > 0 ? high > 4 * origin_ : origin_ < 4 * high && high < 0) return;
    const double scale = static_cast<double>(last_) / (high - origin_);
    if (is_finite(scale)) scale_ = scale;
  }

  SHARDRUN_HD Index operator()(K key) const {
    if (key == low_) return 0;
    if (scale_ > 0) return std::min(last_, 1 + static_cast<Index>((value_of(key) - origin_) * scale_));
    return 1 + static_cast<Index>((distance(key) - 1) >> shift_);
  }

 private:
  SHARDRUN_HD std::uint64_t distance(K key) const {
    return static_cast<std::uint64_t>(key) - static_cast<std::uint64_t>(low_);
  }

  K low_;
  int shift_;
  Index last_;
  double origin_;
  double scale_ = 0;
};

}  // namespace shardrun::quantile
