#include "kernels/cpu/statistics/rows.hpp"

#include <optional>

#include "kernels/cpu/fold.hpp"
#include "kernels/cpu/statistics/present.hpp"

namespace shardrun::cpu {
namespace {

// A term may round up to 2^term_bits, and those of the longest run must add up within 63 bits.
constexpr int term_bits = 48;
static_assert(longest_run < Index{1} << (63 - term_bits));
// Terms must lie below 2^greatest_top, so that their rounder is finite.
constexpr int greatest_top = 960;
// A second loop then finds a run in the first-level cache. Ending a run of 8-byte values costs more.
template <class T>
constexpr Index run_bytes = sizeof(T) == 8 ? 1 << 14 : 1 << 12;
// Shorter runs do not repay the lanes of a fold.
constexpr int least_folded = 256;

// value * 2^exponent
struct Fixed {
  Int128 value = 0;
  int exponent = 0;

  Binary binary() const { return Binary::of(value).scaled(exponent); }

  template <class Sum>
  void add_to(Sum& sum) const {
    const Uint128 size = value < 0 ? -static_cast<Uint128>(value) : static_cast<Uint128>(value);
    deposit(sum, {value < 0, static_cast<std::uint64_t>(size), exponent});
    deposit(sum, {value < 0, static_cast<std::uint64_t>(size >> 64), exponent + 64});
  }
};

// Adding this rounds a term to a multiple of 2^exponent, and leaves that multiple in the lowest bits.
double rounder(int exponent) { return same_bits<double>(std::uint64_t{1075U + exponent} << 52 | 1ULL << 51); }

// The sum of terms below 2^top, unless one has digits below its `Levels` * term_bits highest.
template <int Levels, class Term>
std::optional<Fixed> sum_floats(int count, int top, Term term) {
  if (top > greatest_top) return {};
  const int exponent = std::max(top, -900) - term_bits;
  const double coarse = rounder(exponent);
  const double fine = rounder(exponent - term_bits);
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  std::uint64_t lost = 0;
  for (int i = 0; i < count; ++i) {
    double rest = term(i);
    double rounded = rest + coarse;
    high += bits_of(rounded);
    rounded -= coarse;
    if constexpr (Levels == 2) {
      rest -= rounded;
      rounded = rest + fine;
      low += bits_of(rounded);
      rounded -= fine;
    }
    lost |= bits_of(rounded) ^ bits_of(rest);
  }
  if (lost << 1 != 0) return {};  // the sign alone differs for -0
  const Int128 total = static_cast<std::int64_t>(high - count * bits_of(coarse));
  if constexpr (Levels == 1) return Fixed{total, exponent};
  return Fixed{total * (Int128{1} << term_bits) + static_cast<std::int64_t>(low - count * bits_of(fine)),
               exponent - term_bits};
}

template <class Term>
Fixed sum_integers(int count, Term term) {
  using T = decltype(term(0));
  if constexpr (sizeof(T) == 8) {
    T high = 0;
    std::uint64_t wrapped = 0;
    for (int i = 0; i < count; ++i) {
      high += term(i) >> digit_bits;
      wrapped += term(i);
    }
    return {Int128{high} * (Int128{1} << digit_bits) + (wrapped - (static_cast<std::uint64_t>(high) << digit_bits))};
  } else {
    std::conditional_t<sizeof(T) == 4, std::int64_t, std::int32_t> sum = 0;
    for (int i = 0; i < count; ++i) sum += term(i);
    return {sum};
  }
}

template <class Present>
struct Extremes {
  using T = Present::Value;

  Key<T> least = std::numeric_limits<Key<T>>::max();
  Key<T> greatest = std::numeric_limits<Key<T>>::min();
  std::conditional_t<sizeof(T) == 1, std::uint16_t, Bits<T>> missing = 0;

  void take(Present present, T value) {
    const Key<T> low = present.as_least(value);
    const Key<T> high = present.as_greatest(value);
    least = low < least ? low : least;
    greatest = high > greatest ? high : greatest;
    missing += present.lacks(value) ? 1 : 0;
  }
};

// Up to longest_run neighbouring values.
template <class Present>
class Span {
 public:
  using T = Present::Value;

  // Given a guess at top(), one loop finds both the extremes and the sum of floats, and memory never waits for another.
  Span(Present present, const T* values, Index count, Needs needs, std::optional<int> guessed_top = {})
      : present_(present), values_(values), count_(static_cast<int>(count)) {
    Extremes<Present> found;
    if constexpr (is_float_v<T>) {
      if (needs.sum && guessed_top && *guessed_top <= greatest_top) {
        const auto sum = sum_floats<sizeof(T) / 4>(count_, *guessed_top, [&](int i) {
          found.take(present, values[i]);
          return present.or_zero(values[i]);
        });
        extremes_ = found;
        if (top() <= *guessed_top) sum_ = sum;
        return;
      }
    }
    if (!is_float_v<T> && !needs.extremes && !Present::may_be_missing) return;
    for (int i = 0; i < count_; ++i) found.take(present, values[i]);
    extremes_ = found;
  }

  Index missing() const { return extremes_.missing; }
  ExtremeKeys keys() const { return keys_between<T>(extremes_.least, extremes_.greatest); }

  // Every value is below 2^top(). It is beyond any finite value's if one is not finite.
  int top() const {
    if (extremes_.least > extremes_.greatest) return 0;
    const auto exponent = [](Key<T> key) {
      return static_cast<int>(bits_of(static_cast<double>(value_of_key<T>(key))) >> 52 & 0x7ff) - 1022;
    };
    return std::max(exponent(extremes_.least), exponent(extremes_.greatest));
  }

  std::optional<Fixed> sum() const {
    const auto value = [present = present_, values = values_](int i) { return present.or_zero(values[i]); };
    if constexpr (is_float_v<T>) {
      return sum_ ? sum_ : sum_floats<sizeof(T) / 4>(count_, top(), value);
    } else {
      return sum_integers(count_, value);
    }
  }

  std::optional<Fixed> squares() const {
    if constexpr (sizeof(T) == 8) {
      return {};
    } else {
      using Factor = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<SquareBits>, SquareBits>;
      const auto square = [present = present_, values = values_](int i) {
        const auto value = static_cast<std::conditional_t<is_float_v<T>, double, Factor>>(
            present.or_zero(values[i]));  // NOLINT(bugprone-signed-char-misuse)
        return static_cast<std::conditional_t<is_float_v<T>, double, SquareBits>>(value * value);
      };
      if constexpr (is_float_v<T>) {
        return sum_floats<2>(count_, 2 * top(), square);
      } else {
        return sum_integers(count_, square);
      }
    }
  }

  // Of the first value that has one of this run's keys().
  Index position(std::int64_t ExtremeKeys::* side) const {
    const std::int64_t sought = keys().*side;
    const bool seeks_nan = is_float_v<T> && sought == std::numeric_limits<std::int64_t>::min();
    const Bits<T> bits = bits_of(value_of_key<T>(side == &ExtremeKeys::least ? extremes_.least : extremes_.greatest));
    int first = count_;
    for (int i = 0; i < count_; ++i) {
      const bool is_it =
          (!seeks_nan & (bits_of(values_[i]) == bits)) | (seeks_nan & is_nan(values_[i]) & !present_.lacks(values_[i]));
      first = std::min(first, is_it ? i : count_);
    }
    return first;
  }

  template <template <class> class Terms>
  void add(const std::optional<Fixed>& quick, Terms<Counted<T>>::Shared& tally) const {
    if (quick) return quick->add_to(tally);
    if constexpr (std::is_same_v<T, Counted<T>>) {
      count_ < least_folded ? add_one_by_one<Terms<T>>(present_, values_, count_, 1, tally)
                            : fold_slowly(SumFold<Terms<T>>{&tally, present_.missing()});
    }
  }

 private:
  using SquareBits = std::conditional_t<sizeof(T) == 1, std::uint16_t,
                                        std::conditional_t<sizeof(T) == 2, std::uint32_t, std::uint64_t>>;

  template <class Fold>
  [[gnu::noinline]] void fold_slowly(const Fold& how) const {
    fold(values_, {1, count_, 1}, how);
  }

  Present present_;
  const T* values_;
  int count_;
  Extremes<Present> extremes_;
  std::optional<Fixed> sum_;
};

// The statistics that were asked for, listed once for all of a tile's lines.
class Wanted {
 public:
  explicit Wanted(const StatOutputs& outputs) : outputs_(outputs) {
    for (std::size_t i = 0; i < stat_names.size(); ++i) {
      if (outputs.outputs[i].data != nullptr) stats_.at(count_++) = static_cast<Stat>(i);
    }
  }

  bool needs_limbs() const { return outputs_[Stat::var].data != nullptr || outputs_[Stat::std].data != nullptr; }

  template <class T, class Figures>
  void write(Figures& figures, Index line) const {
    for (int i = 0; i < count_; ++i) write_statistic<T>(figures, stats_[i], outputs_[stats_[i]], line);
  }

 private:
  const StatOutputs& outputs_;
  std::array<Stat, stat_names.size()> stats_{};
  int count_ = 0;
};

// A line whose sums are finite and fit 128 bits. It stands in for a Summary, without the limbs.
struct Brief : Counts {
  Fixed sum;
  Fixed squares;

  static void write_total(const Fixed& total, const Output& out, Index line) {
    total.exponent == 0 ? out.put(line, total.value) : out.put(line, total.binary());
  }
  double mean() const { return Summary::mean(sum.binary(), count); }
  static void write_spread(bool /*root*/, const Output& /*out*/, Index /*line*/) { __builtin_unreachable(); }
};

template <class Terms, class Sum, class Add>
void add_through_tally(const std::optional<Fixed>& quick, Sum& sum, Add add) {
  if (quick) return quick->add_to(sum);
  typename Terms::Shared tally{};
  add(tally);
  sum.add(tally);
}

template <class Present>
[[gnu::noinline]] void write_with_limbs(const Span<Present>& span, const Counts& counts,
                                        const std::optional<Fixed>& sum, const std::optional<Fixed>& squares,
                                        const StatOutputs& outputs, Index line) {
  using T = Counted<typename Present::Value>;
  Summary summary;
  static_cast<Counts&>(summary) = counts;
  add_through_tally<Values<T>>(sum, summary.sum, [&](auto& tally) { span.template add<Values>({}, tally); });
  add_through_tally<Squares<T>>(squares, summary.squares, [&](auto& tally) { span.template add<Squares>({}, tally); });
  summary.write<Wide<T>>(outputs, line);
}

template <class Present>
void summarize(Present present, const View& tile, Lines lines, Needs needs, const StatOutputs& outputs) {
  using T = Present::Value;
  const Wanted wanted(outputs);
  for (Index line = 0; line < lines.outer; ++line) {
    const Span span(present, tile.as<T>() + line * lines.length, lines.length, needs);
    Counts counts{lines.length - span.missing(), span.missing(), span.keys()};
    if (needs.positions) {
      counts.least_at = span.position(&ExtremeKeys::least);
      counts.greatest_at = span.position(&ExtremeKeys::greatest);
    }
    const auto sum = needs.sum ? span.sum() : Fixed{};
    const auto squares = needs.squares ? span.squares() : Fixed{};
    if (sum && squares && !wanted.needs_limbs()) {
      Brief brief{counts, *sum, *squares};
      wanted.write<Wide<Counted<T>>>(brief, line);
    } else {
      write_with_limbs(span, counts, sum, squares, outputs, line);
    }
  }
}

template <class Present>
void add_span(const Span<Present>& span, Index first_step, const Summaries& line) {
  if (line.needs.sum) span.template add<Values>(span.sum(), *line.sums);
  if (line.needs.squares) span.template add<Squares>(span.squares(), *line.squares);
  if (!line.needs.extremes) return;
  *line.missing += span.missing();
  const ExtremeKeys keys = span.keys();
  if (keys.least == no_index && keys.greatest == no_index) return;
  for (const int slot : {0, 1}) {
    const auto side = slot == 0 ? &ExtremeKeys::least : &ExtremeKeys::greatest;
    const std::int64_t key = keys.*side;
    const bool may_win = key < line.keys[slot] || (key == line.keys[slot] && line.positions[slot] >= first_step);
    line.offer(slot, key, line.needs.positions && may_win ? first_step + span.position(side) : no_index);
  }
}

}  // namespace

void summarize_rows(const View& tile, Lines lines, Needs needs, const StatOutputs& outputs) {
  with_presence(tile, [&](auto present) { with_simd([&](auto) { summarize(present, tile, lines, needs, outputs); }); });
}

void accumulate_rows(const View& tile, Lines lines, Index first_step, const Summaries& state) {
  with_presence(tile, [&]<class Present>(Present present) {
    using T = Present::Value;
    constexpr Index step = run_bytes<T> / sizeof(T);
    with_simd([&](auto) {
      for (Index line = 0; line < lines.outer; ++line) {
        std::optional<int> guessed_top;
        for (Index at = 0; at < lines.length; at += step) {
          const T* values = tile.as<T>() + line * lines.length + at;
          const Span span(present, values, std::min(step, lines.length - at), state.needs, guessed_top);
          if constexpr (is_float_v<T>) guessed_top = span.top() + 1;
          // A caller's array comes from memory, which would otherwise rest while this run is summed.
          for (Index ahead = step;
               sizeof(T) < 8 && !(is_float_v<T> && state.needs.sum) && ahead < std::min(2 * step, lines.length - at);
               ahead += 64 / sizeof(T))
            __builtin_prefetch(values + ahead, 0, 2);
          add_span(span, first_step + at, state.slice(line, 1));
        }
      }
    });
  });
}

}  // namespace shardrun::cpu
