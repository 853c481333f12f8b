// The words that a cell keeps, which are only those that its values need.
//
// A sum is a Kulisch accumulator cut down to the exponents that occur: a few int64 limbs on one grid of 40-bit digits.
// Temperatures in float32 need one limb for their sum and two for their squares.
#pragma once

#include "kernels/cells/magnitudes.hpp"

namespace shardrun::cells {

inline constexpr int limb_bits = 40;

// Limb 0 is centred on the number 1.
SHARDRUN_HD constexpr int exponent_of_limb(int limb) { return limb * limb_bits - limb_bits / 2; }
SHARDRUN_HD constexpr int limb_of(int exponent) {
  constexpr int bias = 128;  // keeps the dividend positive
  return (exponent - exponent_of_limb(-bias)) / limb_bits - bias;
}

// With weights, `values` sums the products rounded to float64, `products` sums them exactly, and the squares are
// weighted too.
enum SumKind : std::uint8_t { values_sum, squares_sum, weights_sum, products_sum };
inline constexpr int sum_kinds = 4;

struct Wanted {
  Needs needs;
  bool is_weighted = false;
  bool divides = false;        // by the count or the weights
  bool counts_values = false;  // since cells differ in how many they get

  SHARDRUN_HD bool has(SumKind kind) const {
    if (kind == values_sum || kind == squares_sum) return kind == values_sum ? needs.sum : needs.squares;
    return is_weighted && divides && (kind == weights_sum || needs.squares);
  }
};

// [first, end)
struct LimbRange {
  int first = 0;
  int end = 0;

  SHARDRUN_HD int size() const { return end - first; }
  LimbRange united(LimbRange other) const {
    if (size() == 0 || other.size() == 0) return size() == 0 ? other : *this;
    return {std::min(first, other.first), std::max(end, other.end)};
  }
  bool operator==(const LimbRange&) const = default;
};

// The words come in the order of the functions below. Those before least_word() combine by addition, and the others
// by their minimum.
struct CellFormat {
  bool has_seen = false;        // how many values came, present or not
  bool has_missing = false;     // how many of them were missing
  bool has_non_finite = false;  // three counts, as in NonFinite
  bool has_extremes = false;    // the two ExtremeKeys
  bool has_positions = false;   // where each of those first occurs
  LimbRange sums[sum_kinds];

  SHARDRUN_HD static int seen_word() { return 0; }
  SHARDRUN_HD int missing_word() const { return has_seen ? 1 : 0; }
  SHARDRUN_HD int non_finite_word() const { return missing_word() + (has_missing ? 1 : 0); }
  SHARDRUN_HD int first_word_of(int kind) const {
    int word = non_finite_word() + (has_non_finite ? 3 : 0);
    SHARDRUN_UNROLL
    for (int earlier = 0; earlier < sum_kinds; ++earlier) word += earlier < kind ? sums[earlier].size() : 0;
    return word;
  }
  SHARDRUN_HD int word_of(int kind, int limb) const { return first_word_of(kind) + limb - sums[kind].first; }
  SHARDRUN_HD int least_word() const { return first_word_of(sum_kinds); }
  SHARDRUN_HD int least_at_word() const { return least_word() + (has_extremes ? 2 : 0); }
  SHARDRUN_HD int words() const { return least_at_word() + (has_positions ? 2 : 0); }

  CellFormat united(const CellFormat& other) const {
    CellFormat both{.has_seen = has_seen || other.has_seen,
                    .has_missing = has_missing || other.has_missing,
                    .has_non_finite = has_non_finite || other.has_non_finite,
                    .has_extremes = has_extremes || other.has_extremes,
                    .has_positions = has_positions || other.has_positions};
    for (int kind = 0; kind < sum_kinds; ++kind) both.sums[kind] = sums[kind].united(other.sums[kind]);
    return both;
  }
  bool operator==(const CellFormat&) const = default;

  // Calls visit(word of this format, the same word of `wider`) for those that combine by addition.
  template <class Visit>
  SHARDRUN_HD void for_each_added_word(const CellFormat& wider, Visit visit) const {
    if (has_seen) visit(seen_word(), seen_word());
    if (has_missing) visit(missing_word(), wider.missing_word());
    for (int i = 0; has_non_finite && i < 3; ++i) visit(non_finite_word() + i, wider.non_finite_word() + i);
    for (int kind = 0; kind < sum_kinds; ++kind) {
      const int own = first_word_of(kind);
      const int other = wider.word_of(kind, sums[kind].first);
      for (int i = 0; i < sums[kind].size(); ++i) visit(own + i, other + i);
    }
  }
};

// Numbers that are multiples of 2^lowest and below 2^top. All are zero if the two are equal.
struct BitRange {
  int lowest = 0;
  int top = 0;

  static BitRange of(const Magnitudes& range, Type stored) {
    if (range.are_all_zero()) return {};
    if (!is_float(stored)) return {0, range.top()};
    const int digits = stored == Type::f64 ? 53 : stored == Type::f32 ? 24 : 11;
    return {std::max(range.bottom() - digits + 1, -1074), range.top()};
  }

  bool is_empty() const { return lowest == top; }
  BitRange times(BitRange other) const {
    return is_empty() || other.is_empty() ? BitRange{} : BitRange{lowest + other.lowest, top + other.top};
  }
};

// What the values of one tile will add to their cells.
struct TileTerms {
  Wanted wanted;
  BitRange sums[sum_kinds];
  bool has_missing = false;
  bool has_non_finite = false;
  bool has_short_values = false;  // whose squares are exact in float64
  // Every term is exact in float64, far from both ends of its range.
  bool is_plain = false;

  // The types are those before the values and weights were widened.
  static TileTerms of(Wanted wanted, const Magnitudes& values, Type type, const Magnitudes& weights, Type weight_type) {
    const BitRange value = BitRange::of(values, type);
    const BitRange weight = BitRange::of(weights, weight_type);
    TileTerms terms{.wanted = wanted,
                    .sums = {value, value.times(value)},
                    .has_missing = values.has(Magnitudes::missing) || weights.has(Magnitudes::missing),
                    .has_non_finite = values.has(Magnitudes::non_finite),
                    .has_short_values = is_float(type) ? type != Type::f64 : value.top <= 26,
                    .is_plain = is_float(type) || value.top <= 53 || wanted.is_weighted};
    if (wanted.is_weighted) {
      const BitRange product = value.times(weight);
      terms.sums[values_sum] = {};
      if (!product.is_empty()) {
        terms.sums[values_sum] = {std::max({product.lowest, values.bottom() + weights.bottom() - 52, -1074}),
                                  std::max(product.top + 1, -1073)};
      }
      terms.sums[squares_sum] = product.times(value);
      terms.sums[weights_sum] = weight;
      terms.sums[products_sum] = product;
      if (wanted.needs.squares) terms.is_plain = is_moderate(product);
    }
    for (int kind = 0; kind < sum_kinds; ++kind) {
      if (!wanted.has(static_cast<SumKind>(kind))) terms.sums[kind] = {};
      terms.is_plain &= is_moderate(terms.sums[kind]);
    }
    return terms;
  }

  // With room in the last limbs for the total of `line_length` values. With zero, the limbs that single terms reach.
  CellFormat format(Index line_length) const {
    CellFormat format{.has_seen = wanted.counts_values,
                      .has_missing = has_missing,
                      .has_non_finite = has_non_finite,
                      .has_extremes = wanted.needs.extremes,
                      .has_positions = wanted.needs.positions};
    constexpr int last_limb_bits = 58;  // a value may bring four terms, and partial states are added
    const int growth = std::max(bit_width(line_length) - (last_limb_bits - limb_bits), 0);
    for (int kind = 0; kind < sum_kinds; ++kind) {
      const BitRange bits = sums[kind];
      if (!bits.is_empty()) format.sums[kind] = {limb_of(bits.lowest), limb_of(bits.top - 1 + growth) + 1};
    }
    return format;
  }

  // Of a plain tile: calls visit(kind, term), where the term(value, weight) of each kind add up to its exact share.
  template <class Visit>
  SHARDRUN_HD void for_each(Visit visit) const {
    const auto add_product = [&](SumKind kind, bool is_exact, auto first, auto second) {
      if (!wanted.has(kind)) return;
      visit(kind, [=](double x, double w) { return first(x, w) * second(x, w); });
      if (is_exact) return;
      visit(kind,
            [=](double x, double w) { return std::fma(first(x, w), second(x, w), -(first(x, w) * second(x, w))); });
    };
    const auto value = [](double x, double) { return x; };
    if (!wanted.is_weighted) {
      if (wanted.has(values_sum)) visit(values_sum, value);
      return add_product(squares_sum, has_short_values, value, value);
    }
    const auto weight = [](double, double w) { return w; };
    const auto product = [](double x, double w) { return x * w; };
    if (wanted.has(values_sum)) visit(values_sum, product);
    if (wanted.has(weights_sum)) visit(weights_sum, weight);
    add_product(products_sum, false, value, weight);
    add_product(squares_sum, false, product, value);
    add_product(squares_sum, false, [](double x, double w) { return std::fma(x, w, -(x * w)); }, value);
  }

 private:
  static bool is_moderate(BitRange bits) { return bits.lowest > -900 && bits.top < 900; }
};

}  // namespace shardrun::cells
