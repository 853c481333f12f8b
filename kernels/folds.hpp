// The algebra of reductions. A back end's `fold` loop gives each of its lanes a Partial, which lives in registers:
//
//   start(line)                     an empty Partial
//   try_add(partial, value, at)     branch-free; nonzero means the partial is spoilt, and add() must redo the value
//   add(partial, value, at, line)   always succeeds
//   try_merge(partial, other)       as try_add
//   flush(partial, line)            hands the partial to the line's shared state
//
// `at` is a value's offset in its tile. No result depends on the order of the calls.
#pragma once

#include "kernels/statistics.hpp"

namespace shardrun {

// Splits a value into doubles that add up to it exactly, or gives NaN if it cannot.
template <class T>
struct Values {
  using Value = T;
  using Shared = SumTally;
  static constexpr int count = is_float_v<T> ? 1 : 2;

  SHARDRUN_HD static Run<double, count> split(T value) {
    if constexpr (is_float_v<T>) {
      return {value};
    } else {
      return {static_cast<double>(value & ~T{digit_mask}), static_cast<double>(value & digit_mask)};
    }
  }

  template <class Sum>
  SHARDRUN_HD static void add_slowly(Sum& sum, T value) {
    is_finite(static_cast<double>(value)) ? deposit(sum, Binary::of(value)) : sum.non_finite.note(value);
  }
};

// The same for a value's square.
template <class T>
struct Squares {
  using Value = T;
  using Shared = SquareTally;
  static constexpr int count = sizeof(T) == 4 ? 1 : 2;

  SHARDRUN_HD static Run<double, count> split(T value) {
    const auto wide = static_cast<double>(value);
    const double square = wide * wide;
    if constexpr (count == 1) {
      return {square};
    } else {
      const bool exact = is_float_v<T> ? (square > 0x1p-960) | (wide == 0) : square < 0x1p106;
      return {exact ? square : not_a_number, std::fma(wide, wide, -square)};
    }
  }

  template <class Sum>
  SHARDRUN_HD static void add_slowly(Sum& sum, T value) {
    const auto wide = static_cast<double>(value);
    is_finite(wide) ? deposit_square(sum, Binary::of(value)) : sum.non_finite.note(wide * wide);
  }
};

// An exact sum of Values or Squares, in registers for as long as that loses nothing.
template <class Terms>
struct RegisterSum {
  using Value = Terms::Value;
  Pair pairs[Terms::count];

  SHARDRUN_HD std::uint64_t try_add(Value value) {
    const auto terms = Terms::split(value);
    std::uint64_t lost = 0;
    SHARDRUN_UNROLL
    for (int i = 0; i < Terms::count; ++i) lost |= pairs[i].try_add(terms[i]);
    return lost;
  }

  template <class Sum>
  SHARDRUN_HD void add(Value value, Sum& sum) {
    RegisterSum tried = *this;
    *this = tried.try_add(value) == 0 ? tried : spill(*this, value, sum);
  }

  template <class Sum>
  SHARDRUN_HD void flush(Sum& sum) const {
    for (const Pair& pair : pairs) {
      if (pair.high != 0) deposit(sum, Binary::of(pair.high));
      if (pair.low != 0) deposit(sum, Binary::of(pair.low));
    }
  }

 private:
  // A finite value that did not fit suggests that the next will not either, so the registers start afresh.
  template <class Sum>
  SHARDRUN_RARE static RegisterSum spill(RegisterSum held, Value value, Sum& sum) {
    Terms::add_slowly(sum, value);
    if (!is_finite(static_cast<double>(value))) return held;
    held.flush(sum);
    return {};
  }
};

template <class Terms>
struct SumFold {
  using Value = Terms::Value;
  using Partial = RegisterSum<Terms>;

  Terms::Shared* tallies;
  Missing missing;

  SHARDRUN_HD Partial start(Index /*line*/) const { return {}; }

  SHARDRUN_HD std::uint64_t try_add(Partial& partial, Value value, Index /*at*/) const {
    // With nothing declared the bits are those of zero, which may as well be replaced.
    return partial.try_add(bits_of(value) == static_cast<Bits<Value>>(missing.bits) ? 0 : value);
  }

  SHARDRUN_HD void add(Partial& partial, Value value, Index /*at*/, Index line) const {
    if (!missing.is(value)) partial.add(value, tallies[line]);
  }

  SHARDRUN_HD std::uint64_t try_merge(Partial& partial, const Partial& other) const {
    std::uint64_t lost = 0;
    SHARDRUN_UNROLL
    for (int i = 0; i < Terms::count; ++i) {
      lost |= partial.pairs[i].try_add(other.pairs[i].high);
      lost |= partial.pairs[i].try_add(other.pairs[i].low);
    }
    return lost;
  }

  SHARDRUN_HD void flush(const Partial& partial, Index line) const { partial.flush(tallies[line]); }
};

// The least and greatest values, and the count of missing ones.
template <class T>
struct ExtremesFold {
  using Value = T;
  struct Partial {
    Key<T> least = std::numeric_limits<Key<T>>::max();
    Key<T> greatest = std::numeric_limits<Key<T>>::min();
    Key<T> missing = 0;
    Key<T> padding = 0;  // compilers vectorise arrays of four fields better than of three
  };

  Summaries state;
  Missing missing;

  SHARDRUN_HD Partial start(Index /*line*/) const { return {}; }

  SHARDRUN_HD std::uint64_t try_add(Partial& partial, T value, Index /*at*/) const {
    const Key<T> key = key_of(value);
    return try_merge(partial, missing.is(value) ? Partial{.missing = 1} : Partial{key, key});
  }

  SHARDRUN_HD void add(Partial& partial, T value, Index at, Index /*line*/) const { try_add(partial, value, at); }

  SHARDRUN_HD std::uint64_t try_merge(Partial& partial, const Partial& other) const {
    partial.least = other.least < partial.least ? other.least : partial.least;
    partial.greatest = other.greatest > partial.greatest ? other.greatest : partial.greatest;
    partial.missing += other.missing;
    return 0;
  }

  SHARDRUN_HD void flush(const Partial& partial, Index line) const {
    if (partial.missing != 0) shared_add(&state.missing[line], partial.missing);
    if (partial.least > partial.greatest) return;
    const auto keys = ExtremeKeys::between(value_of_key<T>(partial.least), value_of_key<T>(partial.greatest));
    shared_min(&state.keys[2 * line], keys.least);
    shared_min(&state.keys[2 * line + 1], keys.greatest);
  }
};

// Where the extremes that ExtremesFold found first occur.
template <class T>
struct PositionsFold {
  using Value = T;
  struct Partial {
    ExtremeKeys sought;
    Index least_at = no_index;
    Index greatest_at = no_index;
  };

  Summaries state;
  Missing missing;
  Lines lines;
  Index first_step;  // of the tile, along its lines

  SHARDRUN_HD Partial start(Index line) const { return {{state.keys[2 * line], state.keys[2 * line + 1]}}; }

  SHARDRUN_HD std::uint64_t try_add(Partial& partial, T value, Index at) const {
    const auto keys = ExtremeKeys::of(value);
    const Index here = missing.is(value) ? no_index : at;
    return try_merge(partial, {keys, keys.least == partial.sought.least ? here : no_index,
                               keys.greatest == partial.sought.greatest ? here : no_index});
  }

  SHARDRUN_HD void add(Partial& partial, T value, Index at, Index /*line*/) const { try_add(partial, value, at); }

  SHARDRUN_HD std::uint64_t try_merge(Partial& partial, const Partial& other) const {
    partial.least_at = other.least_at < partial.least_at ? other.least_at : partial.least_at;
    partial.greatest_at = other.greatest_at < partial.greatest_at ? other.greatest_at : partial.greatest_at;
    return 0;
  }

  SHARDRUN_HD void flush(const Partial& partial, Index line) const {
    note(2 * line, partial.least_at);
    note(2 * line + 1, partial.greatest_at);
  }

 private:
  SHARDRUN_HD void note(Index slot, Index at) const {
    if (at != no_index) shared_min(&state.positions[slot], first_step + at / lines.inner % lines.length);
  }
};

}  // namespace shardrun
