// Exact sums. A number is a row of 64-bit limbs, limb i weighing 2^(32 i). Each addition brings a 32-bit digit,
// so 2^31 of them fit before carries must move up. Integer addition is associative: threads, atomics and an
// int64 all-reduce all give the same bits.
#pragma once

#include "kernels/types.hpp"

namespace shardrun {

inline constexpr int digit_bits = 32;
inline constexpr std::int64_t digit_mask = 0xffffffff;

// How many values a sum may take between two calls of carry(), with room to spare for partial sums.
inline constexpr Index additions_between_carries = Index{1} << 28;

// magnitude * 2^exponent. Where bits had to be dropped, the lowest bit kept is set, so rounding stays correct.
struct Binary {
  bool negative = false;
  std::uint64_t magnitude = 0;
  int exponent = 0;
  bool has_dropped = false;

  template <class T>
  SHARDRUN_HD static Binary of(T value) {
    if constexpr (std::is_same_v<T, Int128>) {
      const Uint128 size = value < 0 ? -static_cast<Uint128>(value) : static_cast<Uint128>(value);
      const int excess = bit_width(static_cast<std::uint64_t>(size >> 64));
      const bool dropped = (size >> excess << excess) != size;
      return {value < 0, static_cast<std::uint64_t>(size >> excess) | (dropped ? 1 : 0), excess, dropped};
    } else if constexpr (is_float_v<T>) {
      const std::uint64_t bits = bits_of(static_cast<double>(value));
      const int biased = static_cast<int>(bits >> 52) & 0x7ff;
      const std::uint64_t fraction = bits & ((1ULL << 52) - 1);
      return {(bits >> 63) != 0, biased == 0 ? fraction : fraction | (1ULL << 52), std::max(biased, 1) - 1075};
    } else {
      return of(static_cast<Int128>(value));
    }
  }

  // The magnitude is below 2^top().
  SHARDRUN_HD int top() const { return exponent + bit_width(magnitude); }
  SHARDRUN_HD Binary scaled(int power) const { return {negative, magnitude, exponent + power, has_dropped}; }

  // Ties go to even, and too large a value gives an infinity.
  SHARDRUN_HD double nearest() const { return rounded(false); }

  // An inexact result is odd, so that rounding it again to a narrower float is as good as rounding once.
  SHARDRUN_HD double odd() const { return rounded(true); }

 private:
  SHARDRUN_HD double rounded(bool to_odd) const {
    if (magnitude == 0) return 0.0;
    const int unit = std::max(top() - 53, -1074);
    const int drop = std::min(unit - exponent, 65);
    std::uint64_t kept = 0;
    if (drop <= 0) {
      kept = magnitude << -drop;
    } else {
      const Uint128 half = Uint128{1} << (drop - 1);
      const Uint128 rest = magnitude & (2 * half - 1);
      kept = static_cast<std::uint64_t>(Uint128{magnitude} >> drop);
      if (to_odd) {
        kept |= rest != 0 ? 1 : 0;
      } else if (rest > half || (rest == half && kept % 2 == 1)) {
        ++kept;
      }
    }
    // The leading bit of `kept` adds itself to the exponent field, which suits subnormals and carries alike.
    const double size =
        unit > 971 ? infinity : same_bits<double>((static_cast<std::uint64_t>(unit + 1074) << 52) + kept);
    return negative ? -size : size;
  }
};

// A Sum below is anything with add_digit(limb, digit). Zero digits are skipped, so its window can be tight.
template <class Sum>
SHARDRUN_HD void deposit(Sum& sum, Binary value) {
  Uint128 digits = Uint128{value.magnitude} << (value.exponent & (digit_bits - 1));
  SHARDRUN_UNROLL
  for (int i = 0; i < 3; ++i, digits >>= digit_bits) {
    const auto digit = static_cast<std::int64_t>(digits & digit_mask);
    if (digit != 0) sum.add_digit((value.exponent >> 5) + i, value.negative ? -digit : digit);
  }
}

template <class Sum>
SHARDRUN_HD void deposit_square(Sum& sum, Binary value) {
  const Uint128 square = Uint128{value.magnitude} * value.magnitude;
  deposit(sum, {false, static_cast<std::uint64_t>(square), 2 * value.exponent});
  deposit(sum, {false, static_cast<std::uint64_t>(square >> 64), 2 * value.exponent + 64});
}

// Leaves a digit in every limb but the last, which keeps the sign.
SHARDRUN_HD inline void carry(std::int64_t* limbs, int count) {
  for (int i = 0; i + 1 < count; ++i) {
    limbs[i + 1] += limbs[i] >> digit_bits;
    limbs[i] &= digit_mask;
  }
}

// The limbs that a sum keeps.
struct Window {
  int first = 0;
  int count = 0;

  // Holds any sum of up to 2^terms multiples of 2^lowest that are each below 2^top.
  SHARDRUN_HD static constexpr Window covering(int lowest, int top, int terms) {
    const int last = std::max(top - 1, top + terms - digit_bits) >> 5;
    return {lowest >> 5, last - (lowest >> 5) + 1};
  }
};

inline constexpr Window sum_window = Window::covering(-1074, 1024, 63);
inline constexpr Window square_window = Window::covering(-2 * 1074, 2 * 1024, 63);

// Which values that are not finite a sum has met. They are counters, so that sums of words combine them too.
struct NonFinite {
  std::int64_t nan;
  std::int64_t positive;
  std::int64_t negative;

  SHARDRUN_HD void note(double value) {
    if (std::isnan(value)) {
      nan = 1;
    } else {
      (value > 0 ? positive : negative) = 1;
    }
  }

  SHARDRUN_HD bool any() const { return (nan | positive | negative) != 0; }

  SHARDRUN_HD double value() const {
    if (nan != 0 || (positive != 0 && negative != 0)) return not_a_number;
    return positive != 0 ? infinity : -infinity;
  }
};

// A sum that threads and ranks share: nothing but int64 words, all zero at the start.
template <int First, int Count>
struct Tally {
  static constexpr Index words = Count + 3;

  NonFinite non_finite;
  std::int64_t limbs[Count];

  SHARDRUN_HD void add_digit(int limb, std::int64_t digit) { shared_add(&limbs[limb - First], digit); }

  // Adds `other` to this, and moves the carries up.
  SHARDRUN_HD void absorb(const Tally& other) {
    non_finite.nan |= other.non_finite.nan;
    non_finite.positive |= other.non_finite.positive;
    non_finite.negative |= other.non_finite.negative;
    for (int i = 0; i < Count; ++i) limbs[i] += other.limbs[i];
    carry(limbs, Count);
  }
};

using SumTally = Tally<sum_window.first, sum_window.count>;
using SquareTally = Tally<square_window.first, square_window.count>;

// A sum that one thread owns. It touches only the limbs in use, so a short sum is cheap.
template <int First, int Count>
class Exact {
 public:
  NonFinite non_finite{};

  SHARDRUN_HD Exact() {}  // NOLINT(modernize-use-equals-default): `Exact{}` must not clear the limbs

  SHARDRUN_HD void add_digit(int limb, std::int64_t digit) {
    const int at = limb - First;
    if (low_ == high_) low_ = high_ = at;
    while (low_ > at) limbs_[--low_] = 0;
    while (high_ <= at) limbs_[high_++] = 0;
    limbs_[at] += negated_ ? -digit : digit;
  }

  SHARDRUN_HD void add(const std::int64_t* limbs, Window window) {
    for (int i = 0; i < window.count; ++i) {
      if (limbs[i] != 0) add_digit(window.first + i, limbs[i]);
    }
  }

  template <int TallyFirst, int TallyCount>
  SHARDRUN_HD void add(const Tally<TallyFirst, TallyCount>& tally) {
    non_finite = tally.non_finite;
    add(tally.limbs, {TallyFirst, TallyCount});
  }

  SHARDRUN_HD Binary value() {
    normalize();
    if (low_ == high_) return {};
    const int used = std::min(3, high_ - low_);
    Int128 leading = 0;
    for (int i = 1; i <= used; ++i) leading = (leading << digit_bits) | limbs_[high_ - i];
    Binary result = Binary::of(leading).scaled((First + high_ - used) * digit_bits);
    result.negative = negated_;
    result.has_dropped |= high_ - used > low_;
    result.magnitude |= result.has_dropped ? 1 : 0;
    return result;
  }

  // Turns this sum of squares into count * squares - sum^2, which is count^2 times the variance.
  template <class Sum>
  SHARDRUN_HD void center(Sum& sum, Index count) {
    normalize();
    sum.normalize();
    for (int i = high_ - 1, low = low_; i >= low; --i) {
      const auto digit = static_cast<std::uint64_t>(limbs_[i]);
      const auto times = static_cast<std::uint64_t>(count);
      limbs_[i] = 0;
      deposit(*this, {false, digit * (times & digit_mask), (First + i) * digit_bits});
      deposit(*this, {false, digit * (times >> digit_bits), (First + i + 1) * digit_bits});
    }
    for (int i = sum.low_; i < sum.high_; ++i) {
      for (int j = sum.low_; j < sum.high_; ++j) {
        const auto product = static_cast<std::uint64_t>(sum.limbs_[i]) * static_cast<std::uint64_t>(sum.limbs_[j]);
        deposit(*this, {true, product, (2 * Sum::first + i + j) * digit_bits});
      }
    }
  }

 private:
  template <int, int>
  friend class Exact;
  static constexpr int first = First;

  // Leaves the digits of the magnitude, with no zero at either end.
  SHARDRUN_HD void normalize() {
    if (low_ == high_) return;
    limbs_[high_++] = 0;
    carry(limbs_ + low_, high_ - low_);
    if (limbs_[high_ - 1] < 0) {
      negated_ = !negated_;
      for (int i = low_; i < high_; ++i) limbs_[i] = -limbs_[i];
      carry(limbs_ + low_, high_ - low_);
    }
    while (high_ > low_ && limbs_[high_ - 1] == 0) --high_;
    while (low_ < high_ && limbs_[low_] == 0) ++low_;
  }

  int low_ = 0;
  int high_ = 0;
  bool negated_ = false;
  std::int64_t limbs_[Count];
};

// The spare limbs take the last carry, and the factor `count` in center().
using ExactSum = Exact<sum_window.first, sum_window.count + 2>;
using ExactSquares = Exact<square_window.first, square_window.count + 5>;

// Knuth's TwoSum: `sum` takes `value`, and the rounding error is returned. It is NaN if the sum is not finite.
template <class T>
SHARDRUN_HD T add_with_error(T& sum, std::type_identity_t<T> value) {
  const T before = sum;
  sum = before + value;
  const T taken = sum - before;
  return (before - (sum - taken)) + (value - taken);
}

// A sum in two registers. It holds most real sums exactly, which keeps the limbs off the hot path.
struct Pair {
  double high = 0;
  double low = 0;

  // Returns zero if nothing was lost. Otherwise the pair is spoilt, and the caller goes back to a copy.
  SHARDRUN_HD std::uint64_t try_add(double value) {
    const double error = add_with_error(high, value);
    const double before = low;
    low += error;
    // Taking the larger term from a rounded sum is exact, so one of these differences shows any rounding.
    return (low - before != error) | (low - error != before) ? 1 : 0;
  }
};

}  // namespace shardrun
