// The elementary functions, with the same bits on every device.
//
// A maths library rounds in its own way, so these use only the operations that IEEE 754 defines exactly. Each reduces
// its argument to a short interval and sums a Taylor series there, with the leading terms in double-double. Special
// values are chosen at the end and not branched to, so that loops over them are vectorised.
#pragma once

#include "kernels/expression/double_double.hpp"

namespace shardrun::expression::elementary {

SHARDRUN_HD inline DoubleDouble half_pi() { return {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54}; }
SHARDRUN_HD inline DoubleDouble log_of_2() { return {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}; }
SHARDRUN_HD inline DoubleDouble log2_of_e() { return {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56}; }
SHARDRUN_HD inline DoubleDouble log10_of_e() { return {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57}; }
SHARDRUN_HD inline DoubleDouble one_third() { return {0x1.5555555555555p-2, 0x1.5555555555555p-56}; }
SHARDRUN_HD inline DoubleDouble wide(double value) { return {value, 0}; }

// Below this, sin x and its like round to x.
inline constexpr double tiny = 0x1p-27;

// The polynomial 1/d(First) + z/d(First + Step) + ... up to d(Last), where d(n) is n or its factorial.
template <int First, int Step, int Last, bool Factorials>
SHARDRUN_HD double series(double z) {
  constexpr double coefficient = [] {
    double divisor = First;
    for (int factor = 2; Factorials && factor < First; ++factor) divisor *= factor;
    return 1 / divisor;
  }();
  if constexpr (First < Last) {
    return std::fma(series<First + Step, Step, Last, Factorials>(z), z, coefficient);
  } else {
    return coefficient;
  }
}

// Of a whole number from -1022 to 1023.
SHARDRUN_HD inline double power_of_two(double exponent) {
  return same_bits<double>(bits_of(exponent + (0x1p52 + 1023)) << 52);
}

// Exponentials

// fraction * 2^exponent, with a fraction between 0.7 and 1.42.
struct Exponential {
  DoubleDouble fraction;
  double exponent;

  // In two steps, since the whole factor may not be a float64.
  SHARDRUN_HD static double scaled(double value, double exponent) {
    const double half = std::rint(exponent / 2);
    return value * power_of_two(half) * power_of_two(exponent - half);
  }
  SHARDRUN_HD double rounded() const { return scaled(fraction.high, exponent); }
};

SHARDRUN_HD inline Exponential exponential(DoubleDouble x) {
  constexpr double beyond_range = 800;
  x = choose(std::abs(x.high) > beyond_range, wide(std::copysign(beyond_range, x.high)), x);
  const double k = std::rint(x.high * log2_of_e().high);
  const auto [r, r_low] = exact_sum(std::fma(-k, log_of_2().high, x.high), std::fma(-k, log_of_2().low, x.low));
  const double tail = std::fma(r * r, series<2, 1, 14, true>(r), std::fma(r_low, r, r_low));
  const DoubleDouble head = ordered_sum(1, r);
  return {ordered_sum(head.high, head.low + tail), k};
}

SHARDRUN_HD inline double exp(double x) { return exponential(wide(x)).rounded(); }
SHARDRUN_HD inline double exp2(double x) { return exponential(wide(x) * log_of_2()).rounded(); }

SHARDRUN_HD inline double expm1(double x) {
  const Exponential e = exponential(wide(x < -40 ? -40 : x));
  const double result =
      Exponential::scaled((e.fraction - wide(power_of_two(e.exponent > 1000 ? -1000 : -e.exponent))).high, e.exponent);
  return x == 0 ? x : result;
}

// (e^x + sign * e^-x) / 2, for x that is not negative.
SHARDRUN_HD inline double hyperbolic(double x, double sign) {
  const Exponential e = exponential(wide(x));
  const DoubleDouble inverse = (wide(sign) / e.fraction).times(power_of_two(e.exponent > 100 ? -200 : -2 * e.exponent));
  return Exponential::scaled((e.fraction + inverse).high, e.exponent - 1);
}

SHARDRUN_HD inline double cosh(double x) { return hyperbolic(std::abs(x), 1); }

SHARDRUN_HD inline double sinh(double x) {
  const double result = std::copysign(hyperbolic(std::abs(x), -1), x);
  return std::abs(x) < tiny ? x : result;
}

SHARDRUN_HD inline double tanh(double x) {
  const Exponential e = exponential(wide(std::abs(x) > 20 ? 40 : 2 * std::abs(x)));
  const DoubleDouble square = e.fraction.times(power_of_two(e.exponent));
  const double result = std::copysign(((square - wide(1)) / (square + wide(1))).rounded(), x);
  return std::abs(x) < tiny ? x : result;
}

// Logarithms

// With x = m * 2^k and s = (m - 1) / (m + 1), this is k log 2 + 2 artanh s. It is good to about 57 bits, or to 64 if
// `Precise`, which a power needs because its exponent multiplies the error.
template <bool Precise = false>
SHARDRUN_HD DoubleDouble logarithm(double x) {
  const bool is_subnormal = x < 0x1p-1022;
  const std::uint64_t least_m = bits_of(0.70710678118654752);
  const std::uint64_t bits = bits_of(is_subnormal ? x * 0x1p54 : x) + (bits_of(1.0) - least_m);
  const double k = same_bits<double>(bits >> 52 | bits_of(0x1p52)) - (0x1p52 + 1023) - (is_subnormal ? 54 : 0);
  const double m = same_bits<double>((bits << 12 >> 12) + least_m);
  DoubleDouble s = wide(m - 1) / ordered_sum(2, m - 1);
  const double z = s.high * s.high;
  if constexpr (Precise) {
    s = s + s * s * s * (one_third() + wide(z * series<5, 2, 27, false>(z)));
  } else {
    s = ordered_sum(s.high, std::fma(s.high * z, series<3, 2, 23, false>(z), std::fma(s.low, z, s.low)));
  }
  const double special = x == 0 ? -infinity : (x > 0 ? x : not_a_number);
  return choose((x > 0) & (x < infinity), wide(k) * log_of_2() + s.times(2), wide(special));
}

SHARDRUN_HD inline DoubleDouble logarithm_of_wide(DoubleDouble x) {
  const DoubleDouble result = logarithm(x.high);
  return {result.high, result.low + x.low / x.high};
}

SHARDRUN_HD inline double log(double x) { return logarithm(x).high; }
SHARDRUN_HD inline double log2(double x) { return (logarithm(x) * log2_of_e()).rounded(); }
SHARDRUN_HD inline double log10(double x) { return (logarithm(x) * log10_of_e()).rounded(); }

SHARDRUN_HD inline double log1p(double x) {
  const double result = logarithm_of_wide(exact_sum(1, x)).rounded();
  return std::abs(x) < tiny ? std::fma(-0.5 * x, x, x) : result;
}

// log(x + sqrt(x^2 + addend))
SHARDRUN_HD inline double inverse_hyperbolic(double x, double addend) {
  const bool is_large = x > 0x1p30;  // the root is then x, and the square might overflow
  const DoubleDouble sum = wide(x) + square_root(exact_product(x, x) + wide(addend));
  const double result =
      (logarithm_of_wide(choose(is_large, wide(x), sum)) + log_of_2().times(is_large ? 1 : 0)).rounded();
  return x == infinity ? x : result;
}

SHARDRUN_HD inline double arcsinh(double x) {
  const double result = std::copysign(inverse_hyperbolic(std::abs(x), 1), x);
  return std::abs(x) < tiny ? x : result;
}

SHARDRUN_HD inline double arccosh(double x) { return inverse_hyperbolic(x < 1 ? not_a_number : x, -1); }

SHARDRUN_HD inline double arctanh(double x) {
  const double size = std::abs(x);
  const double result = logarithm_of_wide(exact_sum(1, size) / exact_sum(1, -size)).rounded() / 2;
  return size < tiny ? x : std::copysign(result, x);
}

// Powers

SHARDRUN_HD inline double power(double x, double y) {
  const double size = exponential(wide(y) * logarithm<true>(std::abs(x))).rounded();
  const bool is_whole = std::rint(y) == y;
  const bool is_odd = is_whole & (std::rint(y / 2) != y / 2);
  const bool is_one = (y == 0) | (x == 1) | ((x == -1) & (std::abs(y) == infinity));
  const bool is_complex = (x < 0) & (x > -infinity) & !is_whole;
  return is_one ? 1 : (is_complex ? not_a_number : std::copysign(size, is_odd ? x : 1));
}

SHARDRUN_HD inline double cbrt(double x) {
  return std::copysign(exponential(logarithm(std::abs(x)) * one_third()).rounded(), x);
}

// Whether a square might overflow, or lose bits to underflow.
SHARDRUN_HD inline bool needs_scaling(double x, double y) {
  const double sum = std::abs(x) + std::abs(y);
  return (std::abs(x) > 0x1p500) | (std::abs(y) > 0x1p500) | ((sum < 0x1p-450) & (sum > 0));
}

SHARDRUN_HD inline double unscaled_hypot(double x, double y) {
  const bool is_ordered = std::abs(x) > std::abs(y);
  const double larger = is_ordered ? x : y;
  const double smaller = is_ordered ? y : x;
  return std::sqrt(std::fma(larger, larger, smaller * smaller));
}

SHARDRUN_RARE inline double scaled_hypot(double x, double y) {
  if (std::abs(x) == infinity || std::abs(y) == infinity) return infinity;
  const double scale = std::abs(x) + std::abs(y) > 1 ? 0x1p-600 : 0x1p600;
  return unscaled_hypot(x * scale, y * scale) / scale;
}

// Sines and cosines

// quarters * pi/2 + rest, where the rest is within about pi/4 of zero. Only the last two bits of `quarters` count.
struct Angle {
  DoubleDouble rest;
  std::uint64_t quarters;

  SHARDRUN_HD static bool is_huge(double x) { return (std::abs(x) >= 0x1p40) & (std::abs(x) < infinity); }

  // Cody and Waite's reduction, with pi/2 in three parts.
  SHARDRUN_HD static Angle of_ordinary(double x) {
    constexpr double rounder = 0x1.8p52;  // adding it leaves a whole number in the last bits
    const double shifted = std::fma(x, 1 / half_pi().high, rounder);
    const double k = shifted - rounder;
    const DoubleDouble second = exact_product(k, half_pi().low);
    const DoubleDouble rest = exact_sum(std::fma(-k, half_pi().high, x), -second.high);
    return {ordered_sum(rest.high, std::fma(k, 0x1.f1976b7ed8fbcp-110, rest.low - second.low)), bits_of(shifted)};
  }

  // Payne and Hanek's reduction: only 192 bits of 2/pi bear on the last quarter turns, and the exponent says which.
  SHARDRUN_RARE static Angle of_huge(double x) {
    static constexpr std::uint64_t two_over_pi[] = {
        0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
        0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
        0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
        0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
    const std::uint64_t mantissa = (bits_of(x) << 12 >> 12) | std::uint64_t{1} << 52;
    const int first_bit = static_cast<int>(bits_of(x) >> 52) - 1075 + 62;
    std::uint64_t words[3];
    for (int i = 0; i < 3; ++i) {
      const std::uint64_t* pair = two_over_pi + first_bit / 64 + i;
      words[i] = static_cast<std::uint64_t>((Uint128{pair[0]} << 64 | pair[1]) << first_bit % 64 >> 64);
    }
    // Two bits of whole quarters, and 126 of their fraction.
    const Uint128 turns = mantissa * (Uint128{words[0]} << 64 | words[1]) + (Uint128{mantissa} * words[2] >> 64);
    const auto fraction = static_cast<Int128>(turns << 2);
    constexpr std::int64_t mask = (std::int64_t{1} << 43) - 1;
    const DoubleDouble rest =
        exact_sum(static_cast<double>(static_cast<std::int64_t>(fraction >> 86)) * 0x1p-42,
                  static_cast<double>(static_cast<std::int64_t>(fraction >> 43) & mask) * 0x1p-85) +
        wide(static_cast<double>(static_cast<std::int64_t>(fraction) & mask) * 0x1p-128);
    return {rest * half_pi(), static_cast<std::uint64_t>(turns >> 126) + (fraction < 0 ? 1 : 0)};
  }

  // The sine of this angle and `more` quarter turns.
  SHARDRUN_HD DoubleDouble sine(std::uint64_t more = 0) const {
    const auto [r, r_low] = rest;
    const auto [z, z_low] = exact_product(r, r);
    const DoubleDouble odd =
        ordered_sum(r, std::fma(-r * z, series<3, 2, 17, true>(-z), std::fma(-z / 2, r_low, r_low)));
    const DoubleDouble head = ordered_sum(1, -z / 2);
    const DoubleDouble even =
        ordered_sum(head.high, std::fma(z * z, series<4, 2, 18, true>(-z), std::fma(-r, r_low, head.low - z_low / 2)));
    const std::uint64_t quadrant = quarters + more;
    return choose((quadrant & 1) == 0, odd, even).times((quadrant & 2) == 0 ? 1 : -1);
  }
};

enum class Ratio : std::uint8_t { sine, cosine, tangent };

// It may be `Huge` unless the caller has looked.
template <Ratio ratio, bool Huge>
SHARDRUN_HD double circular(double x) {
  const double size = std::abs(x);
  const Angle angle = Huge && Angle::is_huge(size) ? Angle::of_huge(size) : Angle::of_ordinary(size);
  if constexpr (ratio == Ratio::cosine) return angle.sine(1).high;
  const double result = ratio == Ratio::sine ? angle.sine().high : (angle.sine() / angle.sine(1)).rounded();
  return result * std::copysign(1.0, x);
}

// Their inverses

// The angle of the point (x, y), or of (-x, y) if `is_mirrored`. Neither coordinate is negative.
SHARDRUN_HD inline double angle_of(DoubleDouble y, DoubleDouble x, bool is_mirrored) {
  const bool is_steep = y.high > x.high;
  DoubleDouble smaller = choose(is_steep, x, y);
  DoubleDouble larger = choose(is_steep, y, x);
  const bool is_limit = (larger.high == infinity) | (larger.high == 0);
  const double scale = larger.high > 0x1p1000 ? 0x1p-100 : (larger.high < 1 ? 0x1p500 : 1);
  smaller = choose(is_limit, wide(smaller.high == infinity ? 1 : 0), smaller.times(scale));
  larger = choose(is_limit, wide(1), larger.times(scale));
  // Beyond pi/8, the angle is measured from pi/4.
  const bool is_far = smaller.high > 0.4142 * larger.high;
  const auto [t, t_low] = choose(is_far, smaller - larger, smaller) / choose(is_far, smaller + larger, larger);
  const double z = t * t;
  const DoubleDouble rest{t, std::fma(-t * z, series<3, 2, 43, false>(-z), std::fma(-z, t_low, t_low))};
  double quarters = is_far ? 0.5 : 0;
  quarters = is_steep ? 1 - quarters : quarters;
  quarters = is_mirrored ? 2 - quarters : quarters;
  const double sign = (is_steep ? -1.0 : 1.0) * (is_mirrored ? -1.0 : 1.0);
  const double result = (wide(quarters) * half_pi() + rest.times(sign)).high;
  return std::isnan(x.high + y.high) ? not_a_number : result;
}

SHARDRUN_HD inline double arctan2(double y, double x) {
  return std::copysign(angle_of(wide(std::abs(y)), wide(std::abs(x)), std::copysign(1.0, x) < 0), y);
}

SHARDRUN_HD inline DoubleDouble other_side(double x) { return square_root(wide(1) - exact_product(x, x)); }
SHARDRUN_HD inline double arccos(double x) { return angle_of(other_side(x), wide(std::abs(x)), x < 0); }

SHARDRUN_HD inline double arcsin(double x) {
  return std::copysign(angle_of(wide(std::abs(x)), other_side(x), false), x);
}

}  // namespace shardrun::expression::elementary
