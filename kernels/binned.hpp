// A float sum of bounded error that does not depend on the order of its terms, small enough for registers.
//
// Every term is cut into 24-bit digits at fixed bit positions, and each position has its own integer. Only the five
// positions from the largest term's down are kept. No carry ever crosses them, so what is dropped is the same in
// any order: less than 2^-96 of the largest term, for each of up to 2^39 terms.
#pragma once

#include "kernels/exact.hpp"

namespace shardrun {

// All zero bits is the empty sum.
class Binned {
 public:
  // Holds value * 2^power.
  SHARDRUN_HD static Binned of(double value, int power = 0) {
    Binned sum{};
    if (!is_finite(value)) {
      sum.non_finite_ = (value > 0 ? 0 : minus_infinity) | (value < 0 ? 0 : plus_infinity);
    } else if (value != 0) {
      const Binary term = Binary::of(value).scaled(power + bias);
      sum.top_ = (term.top() - 1) / bin_bits;
      const Uint128 digits = Uint128{term.magnitude} << (term.exponent - (sum.top_ - (bins - 1)) * bin_bits);
      SHARDRUN_UNROLL
      for (int i = 0; i < bins; ++i) {
        const auto digit = static_cast<std::int64_t>(digits >> (i * bin_bits)) & ((1 << bin_bits) - 1);
        sum.digits_[i] = term.negative ? -digit : digit;
      }
    }
    return sum;
  }

  SHARDRUN_HD friend Binned operator+(Binned a, Binned b) {
    a.raise_to(b.top_);
    b.raise_to(a.top_);
    a.non_finite_ |= b.non_finite_;
    SHARDRUN_UNROLL
    for (int i = 0; i < bins; ++i) a.digits_[i] += b.digits_[i];
    return a;
  }

  // The sum times 2^power.
  SHARDRUN_HD double value(int power = 0) const {
    if (non_finite_ == plus_infinity) return infinity;
    if (non_finite_ == minus_infinity) return -infinity;
    if (non_finite_ != 0) return not_a_number;
    double sum = 0;
    SHARDRUN_UNROLL
    for (const std::int64_t digit : digits_) sum = sum * 0x1p-24 + static_cast<double>(digit);
    return Binary::of(sum).scaled(top_ * bin_bits - bias + power).nearest();
  }

  // The exact sum, if the terms were whole and below 2^96.
  SHARDRUN_HD Int128 whole_value() const {
    Uint128 sum = 0;
    SHARDRUN_UNROLL
    for (int i = 0; i < bins; ++i) {
      const int exponent = (top_ - (bins - 1) + i) * bin_bits - bias;
      if (exponent >= 0 && exponent < 128) sum += static_cast<Uint128>(Int128{digits_[i]}) << exponent;
    }
    return static_cast<Int128>(sum);
  }

 private:
  static constexpr int bins = 5;
  static constexpr int bin_bits = 24;
  static constexpr int bias = 50 * bin_bits;  // keeps every bit position positive
  static constexpr int plus_infinity = 1;     // NaN sets both flags
  static constexpr int minus_infinity = 2;

  SHARDRUN_HD void raise_to(int top) {
    for (int steps = std::min(top - top_, int{bins}); steps > 0; --steps) {
      SHARDRUN_UNROLL
      for (int i = 0; i < bins; ++i) digits_[i] = i + 1 < bins ? digits_[i + 1] : 0;
    }
    top_ = std::max(top, top_);
  }

  std::int64_t digits_[bins];  // lowest first
  int top_;
  int non_finite_;
};

}  // namespace shardrun
