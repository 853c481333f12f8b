// The range of a tile's values, from which exact sums are sized.
#pragma once

#include "kernels/backend.hpp"

namespace shardrun::cells {

// Its words combine by their minimum.
struct Magnitudes {
  enum Flag : std::uint8_t { missing = 1, non_finite = 2, negative = 4 };

  std::int64_t smallest_bits = no_index;  // of the least finite magnitude that is not zero, as float64
  std::int64_t negated_largest_bits = no_index;
  std::int64_t lacks[3] = {no_index, no_index, no_index};  // zero once the flag of that bit was seen

  bool has(Flag flag) const { return lacks[std::countr_zero(static_cast<unsigned>(flag))] == 0; }
  bool are_all_zero() const { return smallest_bits == no_index; }
  // Every finite magnitude that is not zero is at least 2^bottom() and below 2^top().
  int bottom() const { return std::ilogb(same_bits<double>(smallest_bits)); }
  int top() const { return std::ilogb(same_bits<double>(-negated_largest_bits)) + 1; }
};

// For a fold that no order can spoil, which the CPU's compiler may vectorise as it likes.
template <class Loops, class Fold>
void fold_all(Loops& loops, const typename Fold::Value* values, Index count, const Fold& fold) {
  if constexpr (std::is_same_v<Loops, cpu::Loops>) {
    loops.for_each(1, [=](Index) {
      auto partial = fold.start(0);
      for (Index i = 0; i < count; ++i) fold.try_add(partial, values[i], i);
      fold.flush(partial, 0);
    });
  } else {
    loops.fold(values, {.length = count}, fold);
  }
}

// A fold (see folds.hpp) over one line.
template <class T>
struct MagnitudesFold {
  using Value = T;
  using Real = std::conditional_t<is_float_v<T>, T, double>;
  using Word = Bits<Real>;
  static constexpr Word magnitude_mask = std::numeric_limits<Key<Real>>::max();

  struct Partial {
    Word below_smallest = ~Word{0};  // one less than the bits, so that zero wraps around to the end
    Word largest = 0;
    Word flags = 0;
  };

  Magnitudes* result;
  Missing missing;

  SHARDRUN_HD Partial start(Index /*line*/) const { return {}; }

  SHARDRUN_HD std::uint64_t try_add(Partial& partial, T value, Index /*at*/) const {
    const Word bits = bits_of(static_cast<Real>(value));
    const Word size = bits & magnitude_mask;
    const Word absent = -static_cast<Word>(missing.is(value));
    const Word unbounded = -static_cast<Word>(size >= bits_of(std::numeric_limits<Real>::infinity()));
    const Word finite_size = size & ~(absent | unbounded);
    const Word flags = (unbounded & Magnitudes::non_finite) | (bits > magnitude_mask + 1 ? Magnitudes::negative : 0);
    return try_merge(partial, {finite_size - 1, finite_size, (absent & Magnitudes::missing) | (~absent & flags)});
  }

  SHARDRUN_HD void add(Partial& partial, T value, Index at, Index /*line*/) const { try_add(partial, value, at); }

  SHARDRUN_HD std::uint64_t try_merge(Partial& partial, const Partial& other) const {
    partial.below_smallest = std::min(partial.below_smallest, other.below_smallest);
    partial.largest = std::max(partial.largest, other.largest);
    partial.flags |= other.flags;
    return 0;
  }

  SHARDRUN_HD void flush(const Partial& partial, Index /*line*/) const {
    for (int bit = 0; bit < 3; ++bit) {
      if ((partial.flags >> bit & 1) != 0) shared_min(&result->lacks[bit], 0);
    }
    if (partial.largest == 0) return;
    shared_min(&result->smallest_bits, widened(partial.below_smallest + 1));
    shared_min(&result->negated_largest_bits, -widened(partial.largest));
  }

 private:
  SHARDRUN_HD static std::int64_t widened(Word size) {
    return same_bits<std::int64_t>(static_cast<double>(same_bits<Real>(size)));
  }
};

struct Measure {
  View values;
  Magnitudes* result;

  template <class Loops>
  void operator()(Loops& loops) const {
    with_kernel_type(values.type, [&]<class T>(T) {
      fold_all(loops, values.as<T>(), values.size(), MagnitudesFold<T>{result, values.missing});
    });
  }
};

}  // namespace shardrun::cells
