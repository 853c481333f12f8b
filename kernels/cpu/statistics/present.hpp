// How the CPU's statistics see a value of any stored type but the 16-bit floats.
#pragma once

#include "kernels/cpu/simd.hpp"
#include "kernels/folds.hpp"

namespace shardrun::cpu {

// The kernel type in whose terms Summaries hold a stored type, as on the GPU.
template <class T>
using Counted = std::conditional_t<sizeof(T) == 8 || is_float_v<T>, T, double>;

// Tells missing values apart, at no cost where none is declared.
template <class T, bool MayBeMissing>
struct Presence {
  using Value = T;
  static constexpr bool may_be_missing = MayBeMissing;

  Bits<T> absent;

  bool lacks(T value) const { return MayBeMissing && bits_of(value) == absent; }
  T or_zero(T value) const { return lacks(value) ? T{0} : value; }
  Key<T> as_least(T value) const { return key_or(value, std::numeric_limits<Key<T>>::max()); }
  Key<T> as_greatest(T value) const { return key_or(value, std::numeric_limits<Key<T>>::min()); }
  Missing missing() const { return {MayBeMissing, MayBeMissing ? absent : 0U}; }

 private:
  // In masks: GCC would turn a choice into a branch around the reduction, which it then does not vectorise.
  Key<T> key_or(T value, Key<T> otherwise) const {
    const auto mask = static_cast<Key<T>>(-static_cast<Key<T>>(lacks(value)));
    return static_cast<Key<T>>(key_of(value) ^ ((key_of(value) ^ otherwise) & mask));
  }
};

template <class Visit>
void with_presence(const View& tile, Visit visit) {
  with_type(tile.type, [&]<class T>(T) {
    if constexpr (!is_half_v<T>) {
      const auto absent = static_cast<Bits<T>>(tile.missing.bits);
      tile.missing.declared ? visit(Presence<T, true>{absent}) : visit(Presence<T, false>{absent});
    }
  });
}

// The keys of some values whose own least and greatest keys are given.
template <class T>
ExtremeKeys keys_between(Key<T> least, Key<T> greatest) {
  if (least > greatest) return {no_index, no_index};
  return ExtremeKeys::between<Counted<T>>(value_of_key<T>(least), value_of_key<T>(greatest));
}

// For the few values that the vector loops cannot prove exact.
template <class Terms, class Present>
[[gnu::noinline]] void add_one_by_one(Present present, const typename Present::Value* values, Index count, Index step,
                                      typename Terms::Shared& tally) {
  RegisterSum<Terms> sum;
  for (Index i = 0; i < count; ++i) {
    if (!present.lacks(values[i * step])) sum.add(static_cast<Terms::Value>(values[i * step]), tally);
  }
  sum.flush(tally);
}

}  // namespace shardrun::cpu
