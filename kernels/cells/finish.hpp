// Turns the words of cells into their statistics, with the same bits as a Summary gives.
#pragma once

#include "kernels/cells/block.hpp"

namespace shardrun::cells {

// The sum of term(i) * 2^(limb_bits * i) for i from 0 up to `count`, which must not be negative.
template <class Term>
SHARDRUN_HD Binary sum_of_limbs(int count, Term term) {
  constexpr Uint128 digit_mask = (Uint128{1} << limb_bits) - 1;
  Binary leading;
  Uint128 window = 0;  // the last three digits
  bool has_dropped = false;
  Int128 carry = 0;
  for (int i = 0; i < count || carry > 0; ++i, carry >>= limb_bits) {
    if (i < count) carry += term(i);
    has_dropped |= (window & digit_mask) != 0;
    window = window >> limb_bits | (carry & digit_mask) << 2 * limb_bits;
    if ((carry & digit_mask) == 0) continue;
    leading = Binary::of(static_cast<Int128>(window)).scaled((i - 2) * limb_bits);
    leading.has_dropped |= has_dropped;
    leading.magnitude |= has_dropped ? 1 : 0;
  }
  return leading;
}

// It has the members that write_statistic() needs.
class CellFigures : public Counts {
 public:
  struct Total {
    SumKind kind;
    NonFinite non_finite{};
  };
  Total sum{values_sum};
  Total squares{squares_sum};

  SHARDRUN_HD CellFigures(const CellBlock& block, Index cell, bool is_weighted, Index line_length)
      : block_(block), cell_(cell), is_weighted_(is_weighted) {
    const CellFormat& format = block.format;
    missing = format.has_missing ? word(format.missing_word()) : 0;
    count = (format.has_seen ? word(CellFormat::seen_word()) : line_length) - missing;
    if (format.has_extremes) keys = {word(format.least_word()), word(format.least_word() + 1)};
    if (format.has_positions) {
      least_at = word(format.least_at_word());
      greatest_at = word(format.least_at_word() + 1);
    }
    if (format.has_non_finite) {
      const int first = format.non_finite_word();
      sum.non_finite = {word(first), word(first + 1), word(first + 2)};
      squares.non_finite = {word(first), word(first + 1) + word(first + 2), 0};
    }
  }

  SHARDRUN_HD void write_total(const Total& own, const Output& out, Index line) const {
    if (own.non_finite.any()) return out.put(line, own.non_finite.value());
    const double quick = out.type == Type::f64 ? short_total(own.kind) : not_a_number;
    std::isnan(quick) ? out.put(line, total(own.kind)) : out.put(line, quick);
  }

  SHARDRUN_HD double mean() const {
    if (sum.non_finite.any()) return sum.non_finite.value();
    if (!is_weighted_) {
      const double quick = short_total(values_sum);
      return std::isnan(quick) ? Summary::mean(total(values_sum), count) : quick / static_cast<double>(count);
    }
    const Binary products = total(values_sum);
    const Binary weights = total(weights_sum);
    if (weights.magnitude == 0) return not_a_number;
    const double near_one = products.scaled(-products.top()).nearest() / weights.scaled(-weights.top()).nearest();
    return Binary::of(near_one).scaled(products.top() - weights.top()).nearest();
  }

  SHARDRUN_HD void write_spread(bool root, const Output& out, Index line) {
    const Binary weights = is_weighted_ ? total(weights_sum) : Binary::of(count);
    if (sum.non_finite.any() || weights.magnitude == 0) return out.put(line, not_a_number);
    if (!has_spread_) spread_ = spread();
    has_spread_ = true;
    const int power = weights.top();
    out.put(line, Summary::spread_over(spread_.scaled(-2 * power), weights.scaled(-power).nearest(), root));
  }

 private:
  // Those of one sum.
  struct Limbs {
    const std::int64_t* first;
    Index step;
    LimbRange range;

    SHARDRUN_HD Int128 operator[](int i) const { return first[i * step]; }
  };

  SHARDRUN_HD std::int64_t word(int number) const { return block_.at(cell_, number); }
  SHARDRUN_HD Limbs limbs_of(SumKind kind) const {
    return {&block_.at(cell_, block_.format.first_word_of(kind)), block_.word_step, block_.format.sums[kind]};
  }

  // The rounded total if it is the sum of two ordinary float64 values, or else NaN.
  SHARDRUN_HD double short_total(SumKind kind) const {
    const Limbs limbs = limbs_of(kind);
    const auto [first, end] = limbs.range;
    if (end - first < 1 || end - first > 2 || std::abs(first) > 20) return not_a_number;
    const auto low = static_cast<double>(*limbs.first);
    const auto high = static_cast<double>(end - first == 2 ? limbs.first[limbs.step] : 0);
    if (std::abs(low) >= 0x1p53 || std::abs(high) >= 0x1p53) return not_a_number;
    const auto unit = same_bits<double>(std::int64_t{1023 + exponent_of_limb(first)} << 52);
    return (high * (std::int64_t{1} << limb_bits) + low) * unit;
  }

  SHARDRUN_HD Binary total(SumKind kind) const {
    const Limbs limbs = limbs_of(kind);
    const int count = limbs.range.size();
    Binary whole;
    if (count > 2) {
      block_.move_carries(cell_, kind);
      const bool is_negative = limbs[count - 1] < 0;
      whole = sum_of_limbs(count, [&](int i) { return is_negative ? -limbs[i] : limbs[i]; });
      whole.negative = is_negative;
    } else if (count > 0) {
      whole = Binary::of(count == 1 ? limbs[0] : limbs[0] + limbs[1] * (Int128{1} << limb_bits));
    }
    return whole.magnitude == 0 ? Binary{} : whole.scaled(exponent_of_limb(limbs.range.first));
  }

  // The products of two sums' limbs whose numbers add up to `place`.
  SHARDRUN_HD static Int128 products_at(const Limbs& a, const Limbs& b, int place) {
    Int128 sum = 0;
    const int end = std::min(a.range.end, place - b.range.first + 1);
    for (int limb = std::max(a.range.first, place - b.range.end + 1); limb < end; ++limb)
      sum += a[limb - a.range.first] * b[place - limb - b.range.first];
    return sum;
  }

  // weights * squares - sum^2, which is weights^2 times the variance.
  SHARDRUN_HD Binary spread() const {
    block_.move_carries(cell_);
    constexpr int fraction_bits = -exponent_of_limb(0);
    const std::int64_t count_limbs[]{count % (1 << fraction_bits) << fraction_bits, count >> fraction_bits};
    const Limbs weights =
        is_weighted_ ? limbs_of(weights_sum) : Limbs{count_limbs, 1, {0, count_limbs[1] == 0 ? 1 : 2}};
    const Limbs all_squares = limbs_of(squares_sum);
    const Limbs exact_sum = limbs_of(is_weighted_ ? products_sum : values_sum);
    if (all_squares.range.size() == 0) return {};
    const int first = std::min(weights.range.first + all_squares.range.first, 2 * exact_sum.range.first);
    const int end = std::max(weights.range.end + all_squares.range.end, 2 * exact_sum.range.end) - 1;
    const Binary whole = sum_of_limbs(end - first, [&](int i) {
      return products_at(weights, all_squares, first + i) - products_at(exact_sum, exact_sum, first + i);
    });
    return whole.scaled(exponent_of_limb(first) + exponent_of_limb(0));
  }

  const CellBlock& block_;
  Index cell_;
  bool is_weighted_;
  bool has_spread_ = false;
  Binary spread_;
};

struct StatList {
  Stat stats[stat_names.size()];
  int count = 0;
};

template <class T, class Loops>
void finish_cells(Loops& loops, const CellBlock& block, bool is_weighted, Index line_length,
                  const StatOutputs& outputs) {
  StatList wanted{};
  for (std::size_t i = 0; i < stat_names.size(); ++i) {
    if (outputs.outputs[i].data != nullptr) wanted.stats[wanted.count++] = static_cast<Stat>(i);
  }
  loops.for_each(block.cells, [=] SHARDRUN_HD(Index cell) {
    CellFigures figures(block, cell, is_weighted, line_length);
    for (int i = 0; i < wanted.count; ++i) write_statistic<T>(figures, wanted.stats[i], outputs[wanted.stats[i]], cell);
  });
}

// It may move the block's carries.
struct FinishCells {
  CellBlock block;
  Type type;  // in which the values were added
  bool is_weighted;
  Index line_length;
  StatOutputs outputs;

  template <class Loops>
  void operator()(Loops& loops) const {
    with_kernel_type(type, [&]<class T>(T) { finish_cells<Wide<T>>(loops, block, is_weighted, line_length, outputs); });
  }
};

}  // namespace shardrun::cells
