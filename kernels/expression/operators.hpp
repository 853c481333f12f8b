// The one definition of each operator, for both back ends. None traps, whatever its arguments are.
#pragma once

#include "kernels/expression/elementary.hpp"
#include "kernels/expression/program.hpp"

namespace shardrun::expression {

// A word, which an operator takes as the type of its parameter.
struct Argument {
  Word word;

  SHARDRUN_HD operator Word() const { return word; }
  SHARDRUN_HD operator Index() const { return static_cast<Index>(word); }
  SHARDRUN_HD operator double() const { return same_bits<double>(word); }
};

template <class Operator>
SHARDRUN_HD Word call(const Operator& operate, Word a, [[maybe_unused]] Word b, [[maybe_unused]] Word c) {
  if constexpr (std::is_invocable_v<Operator, double>) {
    return word_of(operate(Argument{a}));
  } else if constexpr (std::is_invocable_v<Operator, double, double>) {
    return word_of(operate(Argument{a}, Argument{b}));
  } else {
    return word_of(operate(Argument{a}, Argument{b}, Argument{c}));
  }
}

// The next three have a way that vectorises, which gives the same bits unless the arguments are rare ones.

struct Hypot {
  SHARDRUN_HD static bool is_rare(double x, double y) { return elementary::needs_scaling(x, y); }
  SHARDRUN_HD static double usually(double x, double y) { return elementary::unscaled_hypot(x, y); }
  SHARDRUN_HD double operator()(double x, double y) const {
    return is_rare(x, y) ? elementary::scaled_hypot(x, y) : usually(x, y);
  }
};

template <elementary::Ratio ratio>
struct Circular {
  SHARDRUN_HD static bool is_rare(double x, double /*unused*/) { return elementary::Angle::is_huge(x); }
  SHARDRUN_HD static double usually(double x, double /*unused*/) { return elementary::circular<ratio, false>(x); }
  SHARDRUN_HD double operator()(double x) const { return elementary::circular<ratio, true>(x); }
};

// C's fmod, which is exact in any library.
struct Remainder {
  SHARDRUN_HD static bool is_rare(double a, double b) {
    return (std::abs(a / b) >= 0x1p52) | (std::abs(b) == infinity);
  }

  SHARDRUN_HD static double usually(double a, double b) {
    // The quotient may have been rounded up to a whole number.
    const double rest = std::fma(-std::trunc(std::abs(a / b)), std::abs(b), std::abs(a));
    return std::copysign(rest < 0 ? rest + std::abs(b) : rest, a);
  }

  SHARDRUN_HD double operator()(double a, double b) const { return is_rare(a, b) ? std::fmod(a, b) : usually(a, b); }
};

// Python's divmod. Bit 0 of `unsigned_ones` is set if `a` is unsigned, and bit 1 if `b` is.
struct FloorDivision {
  Word quotient = 0;
  Word remainder = 0;

  SHARDRUN_HD FloorDivision(Word a, Word b, Word unsigned_ones) {
    if (b == 0) return;
    const bool a_is_negative = (unsigned_ones & 1) == 0 && static_cast<Index>(a) < 0;
    const bool b_is_negative = (unsigned_ones & 2) == 0 && static_cast<Index>(b) < 0;
    const Word dividend = a_is_negative ? -a : a;
    const Word divisor = b_is_negative ? -b : b;
    quotient = dividend / divisor;
    if (a_is_negative != b_is_negative) quotient = -quotient - (quotient * divisor == dividend ? 0 : 1);
    remainder = a - quotient * b;
  }
};

SHARDRUN_HD inline Word wrapping_power(Word base, Word exponent) {
  Word result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
  return result;
}

// An integer result that has wrapped is a multiple of 2^64 away from the same arithmetic in float64.
SHARDRUN_HD inline bool has_wrapped(double result, double estimate) { return std::abs(result - estimate) > 0x1p63; }

// Calls visit(operator), for an operator that is not costly.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Visit>
SHARDRUN_HD auto with_cheap_operator(Op op, const Visit& visit) {
  switch (op) {
    case Op::select: return visit([](Word condition, Word yes, Word no) { return condition != 0 ? yes : no; });
    case Op::bit_and: return visit([](Word a, Word b) { return a & b; });
    case Op::bit_or: return visit([](Word a, Word b) { return a | b; });
    case Op::bit_xor: return visit([](Word a, Word b) { return a ^ b; });
    case Op::add: return visit([](double a, double b) { return a + b; });
    case Op::subtract: return visit([](double a, double b) { return a - b; });
    case Op::multiply: return visit([](double a, double b) { return a * b; });
    case Op::divide: return visit([](double a, double b) { return a / b; });
    case Op::sqrt: return visit([](double a) { return std::sqrt(a); });
    case Op::hypot: return visit(Hypot{});
    case Op::minimum: return visit([](double a, double b) { return (a < b) | std::isnan(a) ? a : b; });
    case Op::maximum: return visit([](double a, double b) { return (a > b) | std::isnan(a) ? a : b; });
    // The sign of a NaN depends on the device that made it.
    case Op::copysign: return visit([](double a, double b) { return std::copysign(a, std::isnan(b) ? 1 : b); });
    case Op::floor: return visit([](double a) { return std::floor(a); });
    case Op::ceil: return visit([](double a) { return std::ceil(a); });
    case Op::trunc: return visit([](double a) { return std::trunc(a); });
    case Op::rint: return visit([](double a) { return std::rint(a); });
    case Op::less: return visit([](double a, double b) { return a < b; });
    case Op::less_equal: return visit([](double a, double b) { return a <= b; });
    case Op::equal: return visit([](double a, double b) { return a == b; });
    case Op::not_equal: return visit([](double a, double b) { return a != b; });
    case Op::add_whole: return visit([](Word a, Word b) { return a + b; });
    case Op::subtract_whole: return visit([](Word a, Word b) { return a - b; });
    case Op::multiply_whole: return visit([](Word a, Word b) { return a * b; });
    case Op::less_whole: return visit([](Index a, Index b) { return a < b; });
    case Op::equal_whole: return visit([](Word a, Word b) { return a == b; });
    case Op::shift_left: return visit([](Word a, Word count) { return count < 64 ? a << (count & 63) : 0; });
    // `sign` has all its bits set if `a` is negative.
    case Op::shift_right:
      return visit([](Word a, Word count, Word sign) { return (count < 64 ? (a ^ sign) >> (count & 63) : 0) ^ sign; });
    case Op::from_signed: return visit([](Index a) { return static_cast<double>(a); });
    case Op::from_unsigned: return visit([](Word a) { return static_cast<double>(a); });
    case Op::to_signed:
      return visit([](double a) { return static_cast<Index>((a >= -0x1p63) & (a < 0x1p63) ? a : 0); });
    case Op::has_wrapped: return visit([](double result, double estimate) { return has_wrapped(result, estimate); });
    // The same in one instruction, for the result of two signed integers.
    case Op::sum_wrapped: return visit([](Word sum, Word a, Word b) { return ((a ^ sum) & (b ^ sum)) >> 63; });
    case Op::product_wrapped:
      return visit([](Index product, Index a, Index b) {
        return has_wrapped(static_cast<double>(product), static_cast<double>(a) * static_cast<double>(b));
      });
    default:
      return visit([](Word earlier, Word is_at_fault, Word number) {
        return (earlier == 0) & (is_at_fault != 0) ? number : earlier;
      });
  }
}

#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Visit>
SHARDRUN_HD auto with_costly_operator(Op op, const Visit& visit) {
  namespace own = elementary;
  switch (op) {
    case Op::fmod: return visit(Remainder{});
    case Op::divide_whole: return visit([](Word a, Word b, Word c) { return FloorDivision(a, b, c).quotient; });
    case Op::modulo_whole: return visit([](Word a, Word b, Word c) { return FloorDivision(a, b, c).remainder; });
    case Op::power_whole: return visit([](Word a, Word b) { return wrapping_power(a, b); });
    case Op::power: return visit([](double a, double b) { return own::power(a, b); });
    case Op::cbrt: return visit([](double a) { return own::cbrt(a); });
    case Op::exp: return visit([](double a) { return own::exp(a); });
    case Op::exp2: return visit([](double a) { return own::exp2(a); });
    case Op::expm1: return visit([](double a) { return own::expm1(a); });
    case Op::log: return visit([](double a) { return own::log(a); });
    case Op::log2: return visit([](double a) { return own::log2(a); });
    case Op::log10: return visit([](double a) { return own::log10(a); });
    case Op::log1p: return visit([](double a) { return own::log1p(a); });
    case Op::sin: return visit(Circular<own::Ratio::sine>{});
    case Op::cos: return visit(Circular<own::Ratio::cosine>{});
    case Op::tan: return visit(Circular<own::Ratio::tangent>{});
    case Op::arcsin: return visit([](double a) { return own::arcsin(a); });
    case Op::arccos: return visit([](double a) { return own::arccos(a); });
    case Op::arctan2: return visit([](double a, double b) { return own::arctan2(a, b); });
    case Op::sinh: return visit([](double a) { return own::sinh(a); });
    case Op::cosh: return visit([](double a) { return own::cosh(a); });
    case Op::tanh: return visit([](double a) { return own::tanh(a); });
    case Op::arcsinh: return visit([](double a) { return own::arcsinh(a); });
    case Op::arccosh: return visit([](double a) { return own::arccosh(a); });
    default: return visit([](double a) { return own::arctanh(a); });
  }
}

}  // namespace shardrun::expression
