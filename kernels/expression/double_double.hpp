// Double-double arithmetic: a number as the sum of two float64, which carries about 100 bits.
#pragma once

#include "kernels/exact.hpp"

namespace shardrun::expression {

struct DoubleDouble {
  double high = 0;
  double low = 0;  // a few units in the last place of `high`, at most

  SHARDRUN_HD double rounded() const { return is_finite(high) ? high + low : high; }
  // Exact for a power of two, or for its negative.
  SHARDRUN_HD DoubleDouble times(double factor) const { return {high * factor, low * factor}; }
};

// Compilers vectorise a choice between numbers, but not one between structs.
SHARDRUN_HD inline DoubleDouble choose(bool condition, DoubleDouble yes, DoubleDouble no) {
  return {condition ? yes.high : no.high, condition ? yes.low : no.low};
}

SHARDRUN_HD inline DoubleDouble exact_sum(double a, double b) {
  const double error = add_with_error(a, b);
  return {a, error};
}

// Dekker's FastTwoSum.
SHARDRUN_HD inline DoubleDouble ordered_sum(double larger, double smaller) {
  const double sum = larger + smaller;
  return {sum, smaller - (sum - larger)};
}

SHARDRUN_HD inline DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble sum = exact_sum(a.high, b.high);
  return ordered_sum(sum.high, sum.low + (a.low + b.low));
}

SHARDRUN_HD inline DoubleDouble operator-(DoubleDouble a, DoubleDouble b) { return a + b.times(-1); }

SHARDRUN_HD inline DoubleDouble exact_product(double a, double b) { return {a * b, std::fma(a, b, -(a * b))}; }

SHARDRUN_HD inline DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble product = exact_product(a.high, b.high);
  return {product.high, std::fma(a.high, b.low, std::fma(a.low, b.high, product.low))};
}

SHARDRUN_HD inline DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
  const double inverse = 1 / b.high;
  const double quotient = a.high * inverse;
  return {quotient, std::fma(-quotient, b.low, std::fma(-quotient, b.high, a.high) + a.low) * inverse};
}

SHARDRUN_HD inline DoubleDouble square_root(DoubleDouble a) {
  const double root = std::sqrt(a.high);
  const double correction = (std::fma(-root, root, a.high) + a.low) / (2 * root);
  return {root, root > 0 ? correction : 0};
}

}  // namespace shardrun::expression
