// Turns the words of cells into their statistics, with the same bits as a Summary gives.
#pragma once

#include "kernels/cells/add.hpp"

namespace shardrun::cells {

// It has the members that write_statistic() needs.
class CellFigures : public Counts {
 public:
  struct Total {
    NonFinite non_finite{};
    Binary exact;

    SHARDRUN_HD Binary value() const { return exact; }
  };
  Total sum;
  Total squares;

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
    sum.exact = total(values_sum);
  }

  SHARDRUN_HD void total_squares() { squares.exact = total(squares_sum); }

  SHARDRUN_HD static void write_total(const Total& total, const Output& out, Index line) {
    Summary::write_total(total, out, line);
  }

  SHARDRUN_HD double mean() const {
    if (sum.non_finite.any()) return sum.non_finite.value();
    if (!is_weighted_) return Summary::mean(sum.exact, count);
    const Binary weights = total(weights_sum);
    if (weights.magnitude == 0) return not_a_number;
    const double near_one = sum.exact.scaled(-sum.exact.top()).nearest() / weights.scaled(-weights.top()).nearest();
    return Binary::of(near_one).scaled(sum.exact.top() - weights.top()).nearest();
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
  // It holds the product of the widest sum of weights and the widest sum of weighted squares.
  using WideSum = Exact<-136, 280>;

  SHARDRUN_HD std::int64_t word(int number) const { return block_.at(cell_, number); }

  template <class Visit>
  SHARDRUN_HD void for_each_limb(SumKind kind, Visit visit) const {
    const LimbRange limbs = block_.format.sums[kind];
    for (int limb = limbs.first, at = block_.format.first_word_of(kind); limb < limbs.end; ++limb, ++at) {
      if (word(at) != 0) visit(Binary::of(word(at)).scaled(exponent_of_limb(limb)));
    }
  }

  SHARDRUN_HD Binary total(SumKind kind) const {
    const LimbRange limbs = block_.format.sums[kind];
    constexpr Int128 room = Int128{1} << (126 - limb_bits);
    Int128 whole = 0;
    for (int i = limbs.size() - 1, first = block_.format.first_word_of(kind); i >= 0; --i) {
      if (whole >= room || whole <= -room) return long_total(kind);
      whole = whole * (Int128{1} << limb_bits) + word(first + i);
    }
    return whole == 0 ? Binary{} : Binary::of(whole).scaled(exponent_of_limb(limbs.first));
  }

  SHARDRUN_RARE Binary long_total(SumKind kind) const {
    WideSum whole;
    for_each_limb(kind, [&](Binary limb) { deposit(whole, limb); });
    return whole.value();
  }

  // weights * squares - sum^2, which is weights^2 times the variance.
  SHARDRUN_RARE Binary spread() const {
    WideSum whole;
    const auto add_products = [&](Binary factor, SumKind kind) {
      for_each_limb(kind, [&](Binary limb) {
        for_each_part_of_product(factor, limb, [&](Binary part) { deposit(whole, part); });
      });
    };
    if (is_weighted_) {
      for_each_limb(weights_sum, [&](Binary limb) { add_products(limb, squares_sum); });
    } else {
      add_products(Binary::of(count), squares_sum);
    }
    const SumKind exact_sum = is_weighted_ ? products_sum : values_sum;
    for_each_limb(exact_sum,
                  [&](Binary limb) { add_products({!limb.negative, limb.magnitude, limb.exponent}, exact_sum); });
    return whole.value();
  }

  const CellBlock& block_;
  Index cell_;
  bool is_weighted_;
  bool has_spread_ = false;
  Binary spread_;
};

template <class T, class Loops>
void finish_cells(Loops& loops, const CellBlock& block, bool is_weighted, Index line_length,
                  const StatOutputs& outputs) {
  loops.for_each_scalar(block.cells, [=] SHARDRUN_HD(Index cell) {
    CellFigures figures(block, cell, is_weighted, line_length);
    if (outputs[Stat::sumsq].data != nullptr) figures.total_squares();
    for (int i = 0; i < static_cast<int>(Stat::sos); ++i) {
      if (outputs.outputs[i].data != nullptr)
        write_statistic<T>(figures, static_cast<Stat>(i), outputs.outputs[i], cell);
    }
  });
}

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
