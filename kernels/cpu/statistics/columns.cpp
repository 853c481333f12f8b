#include "kernels/cpu/statistics/columns.hpp"

#include <utility>

#include "kernels/cpu/statistics/present.hpp"

namespace shardrun::cpu {
namespace {

// Narrow rows are taken several at a time, so that the vectors are full.
constexpr Index strip_bytes = 2048;
constexpr int rows_together = 8;
// A lane's count of missing values fits a byte, and its sum gains at most depth_bits.
constexpr Index strip_depth = 127;
constexpr int depth_bits = 7;

}  // namespace

// Some lanes, through at most strip_depth rows.
template <class Present>
class ColumnLanes::Strip {
 public:
  using T = Present::Value;
  static constexpr Index most_lanes = strip_bytes / sizeof(T);

  Strip(Present present, const T* values, Index period, int lanes)
      : present_(present), values_(values), period_(period), lanes_(lanes) {
    std::fill_n(least_, lanes, std::numeric_limits<Key<T>>::max());
    std::fill_n(greatest_, lanes, std::numeric_limits<Key<T>>::min());
    std::fill_n(missing_, lanes, 0);
    std::fill_n(high_, lanes, 0);
    if constexpr (sizeof(T) == 8) std::fill_n(low_, lanes, 0);
    if constexpr (is_float_v<T>) std::fill_n(doubt_, lanes, sizeof(T) == 4 ? ~Bits<T>{0} : 0);
  }

  // The first `longer` lanes have one row more.
  void add_rows(Index rows, int longer) {
    rows_ = rows;
    longer_ = longer;
    Index row = 0;
    for (; row + rows_together <= rows; row += rows_together) add<rows_together>(values_ + row * period_, lanes_);
    for (; row <= rows; ++row) add<1>(values_ + row * period_, row < rows ? lanes_ : longer);
  }

  // Before hand_over(). The strip's first value is `element` of the lines, counted through their rows.
  void locate(ColumnLanes& all, Index first, Index element) const {
    const auto step_of = [&](int j, Key<T> key) {
      Index at = j;
      while (key_of(values_[at]) != key) at += period_;
      return (element + at) / all.state_.lines;
    };
    for (int j = 0; j < lanes_; ++j) {
      if (least_[j] > greatest_[j]) continue;
      const Index lane = first + j;
      const bool is_first = all.least_at_[lane] == no_index;
      if (is_first || least_[j] < all.least_[lane]) all.least_at_[lane] = step_of(j, least_[j]);
      if (is_first || greatest_[j] > all.greatest_[lane]) all.greatest_at_[lane] = step_of(j, greatest_[j]);
    }
  }

  void hand_over(ColumnLanes& all, Index first) const {
    double* __restrict high = &all.high_[first];
    double* __restrict low = &all.low_[first];
    std::int64_t* __restrict least = &all.least_[first];
    std::int64_t* __restrict greatest = &all.greatest_[first];
    std::int64_t* __restrict missing = &all.missing_[first];
    for (int j = 0; j < lanes_; ++j) least[j] = std::min<std::int64_t>(least[j], least_[j]);
    for (int j = 0; j < lanes_; ++j) greatest[j] = std::max<std::int64_t>(greatest[j], greatest_[j]);
    for (int j = 0; Present::may_be_missing && j < lanes_; ++j) missing[j] += missing_[j];
    if constexpr (sizeof(T) <= 2) {
      if (all.state_.needs.squares) add_squares(&all.squares_[first]);
    }
    if (!all.state_.needs.sum) return;

    std::uint64_t lost[most_lanes];
    std::uint64_t any_lost = 0;
    for (int j = 0; j < lanes_; ++j) {
      Pair total{high[j], low[j]};
      lost[j] = total.try_add(static_cast<double>(high_[j])) | (is_exact(j) ? 0 : 1);
      if constexpr (sizeof(T) == 8) lost[j] |= total.try_add(low_[j]);
      high[j] = lost[j] == 0 ? total.high : high[j];
      low[j] = lost[j] == 0 ? total.low : low[j];
      any_lost |= lost[j];
    }
    all.done_ += lanes_;
    for (int j = 0; any_lost != 0 && j < lanes_; ++j) {
      if (lost[j] != 0) add_to_limbs(all, j, all.state_.sums[(first + j) % all.state_.lines]);
    }
  }

 private:
  using Sum =
      std::conditional_t<sizeof(T) == 1, std::int16_t, std::conditional_t<sizeof(T) == 2, std::int32_t, double>>;
  static constexpr Bits<T> magnitude_mask = std::numeric_limits<Key<T>>::max();

  template <int Rows>
  void add(const T* __restrict values, int lanes) {
    const Present present = present_;
    const Index period = period_;
#pragma GCC ivdep
    for (int j = 0; j < lanes; ++j) {
      Key<T> least = least_[j];
      Key<T> greatest = greatest_[j];
      Bits<T> missing = 0;
      Sum high = high_[j];
      double low = sizeof(T) == 8 ? low_[j] : 0;
      Bits<T> doubt = is_float_v<T> ? doubt_[j] : 0;
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        const T stored = values[row * period + j];
        const Key<T> lower = present.as_least(stored);
        const Key<T> higher = present.as_greatest(stored);
        least = lower < least ? lower : least;
        greatest = higher > greatest ? higher : greatest;
        missing += present.lacks(stored) ? 1 : 0;
        add_value(present.or_zero(stored), high, low, doubt);
      }
      least_[j] = least;
      greatest_[j] = greatest;
      high_[j] = high;
      if constexpr (Present::may_be_missing) missing_[j] += missing;
      if constexpr (sizeof(T) == 8) low_[j] = low;
      if constexpr (is_float_v<T>) doubt_[j] = doubt;
    }
  }

  void add_squares(std::uint64_t* __restrict totals) const {
    using Square = std::conditional_t<sizeof(T) == 1, std::uint16_t, std::uint32_t>;
    const Present present = present_;
    std::conditional_t<sizeof(T) == 1, std::uint32_t, std::uint64_t> sums[most_lanes]{};
    for (Index row = 0; row <= rows_; ++row) {
      const T* __restrict values = values_ + row * period_;
      for (int j = 0, lanes = row < rows_ ? lanes_ : longer_; j < lanes; ++j) {
        const auto value =
            static_cast<std::uint32_t>(present.or_zero(values[j]));  // NOLINT(bugprone-signed-char-misuse)
        sums[j] += static_cast<Square>(value * value);
      }
    }
    for (int j = 0; j < lanes_; ++j) totals[j] += sums[j];
  }

  // For float32, `doubt` is just below the least magnitude that is not zero. For float64 it says that bits were lost.
  static void add_value(T value, Sum& high, double& low, Bits<T>& doubt) {
    if constexpr (std::is_same_v<T, double>) {
      Pair pair{high, low};
      doubt |= pair.try_add(value);
      high = pair.high;
      low = pair.low;
    } else if constexpr (sizeof(T) == 8) {
      const auto terms = Values<T>::split(value);
      high += terms[0];
      low += terms[1];
    } else {
      high += value;
    }
    if constexpr (std::is_same_v<T, float>) {
      const Bits<T> below = (bits_of(value) & magnitude_mask) - 1;
      doubt = below < doubt ? below : doubt;
    }
  }

  bool is_exact(int j) const {
    if constexpr (std::is_same_v<T, float>) {
      const auto exponent = [](Key<T> key) { return (bits_of(value_of_key<T>(key)) & magnitude_mask) >> 23; };
      const Bits<T> one = exponent(least_[j]);
      const Bits<T> other = exponent(greatest_[j]);
      return (one > other ? one : other) <= (doubt_[j] >> 23) + 53 - 24 - depth_bits;
    } else {
      return !is_float_v<T> || doubt_[j] == 0;
    }
  }

  [[gnu::noinline]] void add_to_limbs(ColumnLanes& all, int j, SumTally& tally) const {
    // A sum of float32 that is not finite holds such a value, and then the finite ones do not count.
    if (sizeof(T) == 4 && !is_finite(static_cast<double>(high_[j]))) return tally.non_finite.note(high_[j]);
    if (is_exact(j)) {
      RegisterSum<Values<double>> sum;
      if constexpr (sizeof(T) == 8) sum.pairs[0].low = low_[j];
      sum.pairs[0].high = high_[j];
      return sum.flush(tally);
    }
    ++all.redone_;
    add_one_by_one<Values<Counted<T>>>(present_, values_ + j, rows_ + (j < longer_ ? 1 : 0), period_, tally);
  }

  Present present_;
  const T* values_;
  Index period_;
  int lanes_;
  Index rows_ = 0;
  int longer_ = 0;
  alignas(64) Key<T> least_[most_lanes];
  alignas(64) Key<T> greatest_[most_lanes];
  alignas(64) Bits<T> missing_[most_lanes];
  alignas(64) Bits<T> doubt_[most_lanes];
  alignas(64) Sum high_[most_lanes];
  alignas(64) double low_[sizeof(T) == 8 ? most_lanes : 1];
};

void ColumnLanes::accumulate(const View& tile, Lines lines, Index first_step, const Summaries& state) {
  const Index period = lines.inner * std::max<Index>(1, strip_bytes / size_of(tile.type) / lines.inner);
  if (state.missing != state_.missing) {
    flush();
    state_ = state;
    type_ = tile.type;
    high_.assign(period, 0);
    low_.assign(period, 0);
    least_.assign(period, no_index);
    greatest_.assign(period, std::numeric_limits<std::int64_t>::min());
    least_at_.assign(state.needs.positions ? period : 0, no_index);
    greatest_at_ = least_at_;
    missing_.assign(period, 0);
    squares_.assign(state.needs.squares ? period : 0, 0);
  }
  with_presence(tile, [&]<class Present>(Present present) {
    constexpr Index most_lanes = Strip<Present>::most_lanes;
    // One row of a strip is kept for values that are left over.
    constexpr Index step = (strip_depth - 1) / rows_together * rows_together;
    const Index rows = tile.size() / period;
    with_simd([&](auto) {
      for (Index row = 0; row == 0 || row < rows; row += step) {
        const Index left_over = row + step >= rows ? tile.size() % period : 0;
        for (Index first = 0; first < period; first += most_lanes) {
          const auto lanes = static_cast<int>(std::min(most_lanes, period - first));
          Strip<Present> strip(present, tile.as<typename Present::Value>() + row * period + first, period, lanes);
          strip.add_rows(std::min(step, rows - row), static_cast<int>(std::clamp<Index>(left_over - first, 0, lanes)));
          if (state.needs.positions) strip.locate(*this, first, first_step * lines.inner + row * period + first);
          strip.hand_over(*this, first);
        }
      }
    });
  });
}

void ColumnLanes::flush() {
  const Summaries state = std::exchange(state_, {});
  done_ = redone_ = 0;
  if (state.missing == nullptr) return;
  with_presence({.type = type_}, [&]<class Present>(Present) {
    using T = Present::Value;
    for (Index lane = 0; lane < std::ssize(high_); ++lane) {
      const Summaries line = state.slice(lane % state.lines, 1);
      if (state.needs.sum) RegisterSum<Values<double>>{{{high_[lane], low_[lane]}}}.flush(*line.sums);
      if (state.needs.squares) deposit(*line.squares, Binary::of(squares_[lane]));
      if (!state.needs.extremes) continue;
      *line.missing += missing_[lane];
      if (least_[lane] > greatest_[lane]) continue;
      const auto keys = keys_between<T>(static_cast<Key<T>>(least_[lane]), static_cast<Key<T>>(greatest_[lane]));
      line.offer(0, keys.least, state.needs.positions ? least_at_[lane] : no_index);
      line.offer(1, keys.greatest, state.needs.positions ? greatest_at_[lane] : no_index);
    }
  });
}

}  // namespace shardrun::cpu
