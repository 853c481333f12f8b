// The statistics that reduce offers, and the running state from which they are finished.
#pragma once

#include "kernels/output.hpp"
#include "kernels/view.hpp"

namespace shardrun {

// `sos` is `sumsq` for a line that counts as missing if any of its values is.
enum class Stat : std::uint8_t { sum, min, max, mean, count, missing, sumsq, var, std, argmin, argmax, sos };

inline constexpr std::array<std::string_view, 12> stat_names{"sum",   "min", "max", "mean",   "count",  "missing",
                                                             "sumsq", "var", "std", "argmin", "argmax", "sos"};

constexpr std::string_view name_of(Stat stat) { return stat_names.at(static_cast<std::size_t>(stat)); }

// The passes over a tile that some statistics need. Missing values are counted along with the extremes.
struct Needs {
  bool sum = false;
  bool squares = false;
  bool extremes = false;
  bool positions = false;

  void include(Stat stat) {
    const bool spread = stat == Stat::var || stat == Stat::std;
    sum |= spread || stat == Stat::sum || stat == Stat::mean;
    squares |= spread || stat == Stat::sumsq || stat == Stat::sos;
    positions |= stat == Stat::argmin || stat == Stat::argmax;
    extremes |= positions || stat == Stat::min || stat == Stat::max;
  }
};

// One Output a statistic, with no data where it is not wanted.
struct StatOutputs {
  Output outputs[stat_names.size()];

  SHARDRUN_HD Output& operator[](Stat stat) { return outputs[static_cast<int>(stat)]; }
  SHARDRUN_HD const Output& operator[](Stat stat) const { return outputs[static_cast<int>(stat)]; }
};

// The running state of some lines, laid over one buffer of int64 words. The words before `keys` combine by
// addition, `keys` and `positions` by minimum. Those two hold a pair a line, for its least and its greatest value.
struct Summaries {
  Index lines = 0;
  Needs needs;
  std::int64_t* missing = nullptr;
  SumTally* sums = nullptr;
  SquareTally* squares = nullptr;
  std::int64_t* keys = nullptr;
  std::int64_t* located_keys = nullptr;  // the keys to which `positions` belong
  std::int64_t* positions = nullptr;

  static Index bytes_per_line(Needs needs) {
    return 8 * (7 + (needs.sum ? SumTally::words : 0) + (needs.squares ? SquareTally::words : 0));
  }

  static Summaries over(void* buffer, Index lines, Needs needs) {
    Summaries state{lines, needs, static_cast<std::int64_t*>(buffer)};
    state.sums = reinterpret_cast<SumTally*>(state.missing + lines);
    state.squares = reinterpret_cast<SquareTally*>(state.sums + (needs.sum ? lines : 0));
    state.keys = reinterpret_cast<std::int64_t*>(state.squares + (needs.squares ? lines : 0));
    state.located_keys = state.keys + 2 * lines;
    state.positions = state.located_keys + 2 * lines;
    return state;
  }

  // Some of the lines, for accumulating and finishing.
  Summaries slice(Index first, Index count) const {
    return {count,
            needs,
            missing + first,
            sums + (needs.sum ? first : 0),
            squares + (needs.squares ? first : 0),
            keys + 2 * first,
            located_keys + 2 * first,
            positions + 2 * first};
  }

  // Keeps the better of an extreme and the one in `slot`, and the earlier of equals.
  SHARDRUN_HD void offer(Index slot, std::int64_t key, Index position) const {
    if (key > keys[slot]) return;
    positions[slot] = key < keys[slot] ? position : std::min(positions[slot], position);
    keys[slot] = located_keys[slot] = key;
  }

  Index added_words() const { return keys - missing; }
};

template <class T>
using Wide = std::conditional_t<is_float_v<T>, double, T>;

// The keys of a value as a candidate for least and for greatest. The lower key wins both, and NaN beats all.
struct ExtremeKeys {
  std::int64_t least;
  std::int64_t greatest;

  template <class T>
  SHARDRUN_HD static ExtremeKeys of(T value) {
    constexpr auto lowest = std::numeric_limits<std::int64_t>::min();
    const std::int64_t key = key_of(static_cast<Wide<T>>(value));
    return is_nan(value) ? ExtremeKeys{lowest, lowest} : ExtremeKeys{key, ~key};
  }

  // Of values whose first and last in the order of key_of() are given. A NaN may sit at either end, and wins both.
  template <class T>
  SHARDRUN_HD static ExtremeKeys between(T first, T last) {
    const ExtremeKeys low = of(first);
    const ExtremeKeys high = of(last);
    return {std::min(low.least, high.least), std::min(low.greatest, high.greatest)};
  }
};

// What is known of one whole line beside its sums.
struct Counts {
  Index count = 0;
  Index missing = 0;
  ExtremeKeys keys{no_index, no_index};
  Index least_at = 0;
  Index greatest_at = 0;
};

// `figures` is a Summary, or anything with its members.
template <class T, class Figures>
SHARDRUN_HD void write_statistic(Figures& figures, Stat stat, const Output& out, Index line) {
  switch (stat) {
    case Stat::count: return out.put(line, figures.count);
    case Stat::missing: return out.put(line, figures.missing);
    case Stat::sum: return figures.write_total(figures.sum, out, line);
    case Stat::sumsq: return figures.write_total(figures.squares, out, line);
    case Stat::sos:
      return figures.missing > 0 ? out.put_missing(line) : figures.write_total(figures.squares, out, line);
    default: break;
  }
  if (figures.count == 0) return out.put_missing(line);
  switch (stat) {
    case Stat::min: return out.put(line, value_of_key<Wide<T>>(figures.keys.least));
    case Stat::max: return out.put(line, value_of_key<Wide<T>>(~figures.keys.greatest));
    case Stat::argmin: return out.put(line, figures.least_at);
    case Stat::argmax: return out.put(line, figures.greatest_at);
    case Stat::mean: return out.put(line, figures.mean());
    default: return figures.write_spread(stat == Stat::std, out, line);
  }
}

// All that is known of one whole line.
struct Summary : Counts {
  ExactSum sum;
  ExactSquares squares;

  template <class T>
  SHARDRUN_HD void write(const StatOutputs& outputs, Index line) {
    for (int i = 0; i <= static_cast<int>(Stat::sos); ++i) {
      if (outputs.outputs[i].data != nullptr) write_statistic<T>(*this, static_cast<Stat>(i), outputs.outputs[i], line);
    }
  }

  template <class Sum>
  SHARDRUN_HD static void write_total(Sum& total, const Output& out, Index line) {
    total.non_finite.any() ? out.put(line, total.non_finite.value()) : out.put(line, total.value());
  }

  SHARDRUN_HD double mean() { return sum.non_finite.any() ? sum.non_finite.value() : mean(sum.value(), count); }

  // Comes after `sumsq` in the order of Stat, because it spends the squares.
  SHARDRUN_HD void write_spread(bool root, const Output& out, Index line) {
    if (sum.non_finite.any()) return out.put(line, not_a_number);
    if (!centered_) squares.center(sum, count);
    centered_ = true;
    out.put(line, spread_over(squares.value(), static_cast<double>(count), root));
  }

  // spread / divisor^2 or its root, without overflow on the way.
  SHARDRUN_HD static Binary spread_over(Binary spread, double divisor, bool root) {
    const int half_power = spread.top() / 2;
    const double near_one = spread.scaled(-2 * half_power).nearest() / divisor / divisor;
    return Binary::of(root ? std::sqrt(near_one) : near_one).scaled(root ? half_power : 2 * half_power);
  }

  // The rounded sum over the count, even where the sum alone would overflow.
  template <class Count>
  SHARDRUN_HD static double mean(Binary total, Count count) {
    const bool huge = total.top() > 1000;
    return total.scaled(huge ? -128 : 0).nearest() / static_cast<double>(count) * (huge ? 0x1p128 : 1.0);
  }

 private:
  bool centered_ = false;
};

}  // namespace shardrun
