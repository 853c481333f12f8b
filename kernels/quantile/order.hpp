// Values as integer keys in the same order, and NumPy's default quantile in terms of two of them.
#pragma once

#include "kernels/view.hpp"

namespace shardrun::quantile {

// Keys are those of float32 or of float64, as int32 or int64. Every NaN sorts last, and a missing value after that.
template <class K>
inline constexpr K missing_key = std::numeric_limits<K>::max();
template <class K>
inline constexpr K nan_key = std::numeric_limits<K>::max() - 1;

// Calls visit(K{}).
template <class Visit>
auto with_key(Index key_bytes, Visit&& visit) {
  return key_bytes == 4 ? visit(std::int32_t{}) : visit(std::int64_t{});
}

template <class K>
using FloatOf = std::conditional_t<sizeof(K) == 4, float, double>;

// Rounding a 64-bit integer to float64 keeps the order, so it may come before the selection.
template <class T>
SHARDRUN_HD Key<T> sort_key(T value, Missing missing) {
  using K = Key<T>;
  const K key = is_nan(value) ? nan_key<K> : key_of(static_cast<FloatOf<K>>(value));
  return missing.is(value) ? missing_key<K> : key;
}

template <class K>
SHARDRUN_HD double value_of(K key) {
  return value_of_key<FloatOf<K>>(key);
}

// `condition ? yes : no` by masks, because compilers do not vectorise a minimum or maximum under a condition.
template <class K>
SHARDRUN_HD K either(bool condition, K yes, K no) {
  const K mask = -static_cast<K>(condition);
  return (yes & mask) | (no & ~mask);
}

// The keys of two neighbouring ranks.
template <class K>
struct Neighbours {
  K lower;
  K upper;
};

// Where a quantile lies among some sorted values. The arithmetic is NumPy's, operation for operation.
struct Position {
  Index rank;     // of the lower neighbour
  bool has_next;  // otherwise that is the upper one too
  double weight;  // of the upper one

  SHARDRUN_HD static Position of(double fraction, Index count) {
    const auto last = static_cast<double>(count - 1);
    const double place = last * fraction;
    // NumPy calls the last value's index -1, and measures from there. That decides only the sign of a zero.
    if (place >= last) return {count - 1, false, place + 1};
    return {static_cast<Index>(place), true, place - std::floor(place)};
  }

  template <class K>
  SHARDRUN_HD double between(Neighbours<K> keys) const {
    const double lower = value_of(keys.lower);
    const double upper = value_of(keys.upper);
    const double value = weight < 0.5 ? lower + (upper - lower) * weight : upper - (upper - lower) * (1 - weight);
    return std::isnan(value) ? not_a_number : value;
  }
};

}  // namespace shardrun::quantile
