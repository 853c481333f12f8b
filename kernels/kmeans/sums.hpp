// The exact sums of each cluster's rows.
#pragma once

#include "kernels/exact.hpp"
#include "kernels/kmeans/model.hpp"

namespace shardrun {

// The smallest and largest sizes among the finite values that are not zero, as keys that combine by minimum.
struct Magnitudes {
  std::int64_t least = no_index;
  std::int64_t greatest = no_index;

  bool empty() const { return least == no_index; }
  double smallest() const { return value_of_key<double>(least); }
  double largest() const { return value_of_key<double>(~greatest); }
};

// Exact fixed-point numbers as narrow as the data allows. The digits are short enough that adding every row of the
// input needs no carry, so a row that leaves a cluster can take back exactly what it brought.
struct FixedPoint {
  int lowest = 0;  // the weight of the first limb is 2^lowest
  int digit_bits = 0;
  int limbs = 0;

  // For up to `terms` multiples of 2^lowest, each below 2^top.
  static FixedPoint covering(int lowest, int top, Index terms) {
    const int digit_bits = std::min(50, 63 - bit_width(terms));
    return {lowest, digit_bits, static_cast<int>(ceil_div(std::max(top - lowest, 1), digit_bits))};
  }

  // Whether take_digit() serves. It needs room in the exponent, and its cost grows with the limbs.
  SHARDRUN_HD bool splits_by_rounding() const { return limbs <= 8 && lowest + limbs * digit_bits < 960; }

  // Takes a limb's digit from a value whose higher limbs have been taken. Adding a large constant rounds the value
  // to the limb's weight, and leaves the digit in the low bits.
  SHARDRUN_HD std::int64_t take_digit(double& rest, int limb) const {
    const std::int64_t constant_bits = std::int64_t{2 * (lowest + limb * digit_bits + 1075) + 1} << 51;
    const double rounded = rest + same_bits<double>(constant_bits);
    rest -= rounded - same_bits<double>(constant_bits);
    return same_bits<std::int64_t>(rounded) - constant_bits;
  }

  // Calls add(limb, digit) for each digit of the value that is not zero.
  template <class Add>
  SHARDRUN_HD void split(double value, Add add) const {
    if (!splits_by_rounding()) return split_bits(Binary::of(value), add);
    for (int limb = limbs - 1; limb >= 0; --limb) {
      if (const std::int64_t digit = take_digit(value, limb); digit != 0) add(limb, digit);
    }
  }

  // The number whose limbs lie `stride` apart.
  SHARDRUN_HD Binary value(const std::int64_t* first, Index stride) const {
    if (limbs > 2) return long_value(*this, first, stride);
    const Int128 high = limbs == 2 ? first[stride] : 0;
    return Binary::of(high * (Int128{1} << digit_bits) + first[0]).scaled(lowest);
  }

 private:
  template <class Add>
  SHARDRUN_HD void split_bits(Binary value, Add add) const {
    const int above = std::max(value.exponent - lowest, 0);
    std::uint64_t rest = value.magnitude >> std::clamp(lowest - value.exponent, 0, 63);
    for (int limb = above / digit_bits, shift = above % digit_bits; rest != 0; ++limb, shift = 0) {
      const auto digit = static_cast<std::int64_t>((rest << shift) & ((1ULL << digit_bits) - 1));
      if (digit != 0) add(limb, value.negative ? -digit : digit);
      rest >>= digit_bits - shift;
    }
  }

  SHARDRUN_RARE static Binary long_value(FixedPoint format, const std::int64_t* first, Index stride) {
    ExactSum sum;
    for (int limb = 0; limb < format.limbs; ++limb) {
      deposit(sum, Binary::of(first[limb * stride]).scaled(format.lowest + limb * format.digit_bits));
    }
    return sum.value();
  }
};

// Int64 words that start at zero and combine by addition. A header holds the count of moved rows, k sizes and, with
// weights, the limbs of each cluster's weight. The sums of weight times value follow, by cluster, limb and column.
struct ClusterSums {
  std::int64_t* words = nullptr;
  int k = 0;
  Index columns = 0;
  FixedPoint format;
  bool weighted = false;

  SHARDRUN_HD Index header_words() const { return 1 + Index{k} * (weighted ? 1 + format.limbs : 1); }
  SHARDRUN_HD Index words_per_cluster() const { return columns * format.limbs; }
  Index word_count() const { return header_words() + k * words_per_cluster(); }

  SHARDRUN_HD std::int64_t* moved() const { return words; }
  SHARDRUN_HD std::int64_t* sizes() const { return words + 1; }
  SHARDRUN_HD std::int64_t* weight_limbs(Label label) const { return sizes() + k + Index{label} * format.limbs; }
  SHARDRUN_HD std::int64_t* sums_of(Label label) const { return words + header_words() + label * words_per_cluster(); }

  SHARDRUN_HD double weight_of(Label label) const {
    return weighted ? format.value(weight_limbs(label), 1).nearest() : static_cast<double>(sizes()[label]);
  }
};

// A row that changed cluster.
struct Move {
  std::int32_t row;
  Label from;
  Label to;
};

}  // namespace shardrun
