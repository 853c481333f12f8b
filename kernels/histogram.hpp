// The algebra of histograms: which bin a value falls in, and counts or exact sums of weights for each bin.
#pragma once

#include <atomic>

#include "kernels/output.hpp"
#include "kernels/quantile/order.hpp"

namespace shardrun::histogram {

// Values are compared as float32 if they are that, and otherwise as float64.
template <class T>
using Real = quantile::FloatOf<T>;

// A value's slot is 0 below the range, and then its bin from 1 on. These three follow the last bin.
struct Beyond {
  enum : std::uint8_t { above = 1, nan, missing };
};
inline constexpr int extra_slots = 4;

// How a value's nearest edge is guessed.
enum class Guess : std::uint8_t { linear, logarithmic, none };

struct Bins {
  // For each slot from 1 to above, the least Real that belongs to it or to a later one.
  const void* thresholds = nullptr;
  int count = 0;
  Guess guess = Guess::none;
  double origin = 0;  // the first edge, or its reciprocal for a logarithmic guess
  double scale = 0;   // bins a unit, or bins an octave

  SHARDRUN_HD int slots() const { return count + extra_slots; }
};

template <class F, Guess How>
struct SlotOf {
  const F* thresholds;
  int count;
  F origin;
  F scale;

  SHARDRUN_HD explicit SlotOf(const Bins& bins)
      : thresholds(static_cast<const F*>(bins.thresholds)),
        count(bins.count),
        origin(static_cast<F>(bins.origin)),
        scale(static_cast<F>(bins.scale)) {}

  // In bins from the first edge. A guess is allowed only if this is within half a bin at every edge.
  SHARDRUN_HD F place(F value) const {
    if constexpr (How == Guess::linear) return (value - origin) * scale;
#ifdef __CUDA_ARCH__
    return __log2f(static_cast<float>(value * origin)) * static_cast<float>(scale);
#else
    return std::log2(static_cast<float>(value * origin)) * static_cast<float>(scale);
#endif
  }

  template <class T>
  SHARDRUN_HD int operator()(T value, Missing missing) const {
    const int slot = of_number(static_cast<F>(value));
    const int absent = count + (missing.is(value) ? Beyond::missing : Beyond::nan);
    return is_nan(value) | (!is_float_v<T> && missing.is(value)) ? absent : slot;
  }

 private:
  SHARDRUN_HD int of_number(F value) const {
    int edge = 0;
    if constexpr (How == Guess::none) {
      for (int step = 1 << (bit_width(count) - 1); step > 0; step /= 2)
        edge += thresholds[std::min(edge + step, count)] <= value ? step : 0;
      edge = std::min(edge, count);
    } else {
      const F near = place(value) + F{0.5};
      const F from_zero = near > 0 ? near : 0;
      edge = static_cast<int>(from_zero < static_cast<F>(count) ? from_zero : static_cast<F>(count));
    }
    return edge + (value >= thresholds[edge] ? 1 : 0);
  }
};

// Calls visit(T{}, slot_of).
template <class Visit>
void with_slots(Type type, const Bins& bins, Visit visit) {
  with_kernel_type(type, [&]<class T>(T value) {
    if (bins.guess == Guess::linear) return visit(value, SlotOf<Real<T>, Guess::linear>(bins));
    if (bins.guess == Guess::logarithmic) return visit(value, SlotOf<Real<T>, Guess::logarithmic>(bins));
    visit(value, SlotOf<Real<T>, Guess::none>(bins));
  });
}

// The values of a tile, each with its cell and weight.
struct Samples {
  View values;
  const std::int32_t* cells = nullptr;  // a negative one leaves the value out; null if there is only one cell
  const double* weights = nullptr;      // not negative, and NaN where missing; null to count, and without `cells`

  SHARDRUN_HD bool lacks_weight(Index i) const { return weights != nullptr && std::isnan(weights[i]); }
  SHARDRUN_HD bool leaves_out(Index i) const { return cells != nullptr && (cells[i] < 0 || lacks_weight(i)); }
};

// The slots of some cells, as int64 words that combine by addition. With weights, a bin has the limbs of an exact sum
// (see exact.hpp), and the other slots count in their first word.
struct Table {
  std::int64_t* words = nullptr;
  Index cells = 0;
  int slots = 0;
  Window limbs{0, 1};
  bool has_weights = false;
  bool is_shared = false;  // by a CPU's threads

  SHARDRUN_HD Index size() const { return cells * slots * limbs.count; }
  SHARDRUN_HD std::int64_t* at(Index cell, int slot) const { return words + (cell * slots + slot) * limbs.count; }

  SHARDRUN_HD void add(const Samples& samples, Index i, int slot) const {
    const Index cell = samples.cells == nullptr ? 0 : samples.cells[i];
    if (cell < 0) return;
    if (samples.lacks_weight(i)) slot = slots - 1;
    Sum sum{at(cell, slot), limbs, is_shared};
    if (has_weights && slot > 0 && slot <= slots - extra_slots) return deposit(sum, Binary::of(samples.weights[i]));
    sum.add(0, 1);
  }

 private:
  struct Sum {
    std::int64_t* words;
    Window limbs;
    bool is_shared;

    SHARDRUN_HD std::int64_t add(int word, std::int64_t value) const {
#ifndef __CUDA_ARCH__
      if (is_shared) return std::atomic_ref(words[word]).fetch_add(value, std::memory_order_relaxed);
#endif
      return shared_add(words + word, value);
    }

    // Whoever takes a limb past a multiple of 2^44 carries that much, so limbs stay small and no thread waits.
    SHARDRUN_HD void add_digit(int limb, std::int64_t digit) const {
      constexpr int carried_bits = 44;
      for (int word = limb - limbs.first;; digit = 1 << (carried_bits - digit_bits)) {
        const std::int64_t before = add(word, digit);
        if ((before + digit) >> carried_bits == before >> carried_bits || word + 1 == limbs.count) return;
        add(word++, -(std::int64_t{1} << carried_bits));
      }
    }
  };
};

// kernels/cpu/histogram.cpp and kernels/cuda/histogram.cu each define the loops of these two.
struct Fill {
  Samples samples;
  Bins bins;
  Table table;

  template <class Loops>
  void operator()(Loops& loops) const;
};

// Lowers range[0] to the key of the least finite value, and range[1] to the complement of the greatest's, as float64.
struct FindRange {
  Samples samples;
  bool takes_only_positive = false;
  std::int64_t* range = nullptr;

  template <class T>
  struct Found {
    using K = Key<T>;
    K least = std::numeric_limits<K>::max();
    K negated_greatest = std::numeric_limits<K>::max();

    SHARDRUN_HD Found operator+(const Found& other) const {
      return {std::min(least, other.least), std::min(negated_greatest, other.negated_greatest)};
    }
  };

  template <class T>
  SHARDRUN_HD Found<T> of(T value, bool is_left_out) const {
    using K = Key<T>;
    constexpr Real<T> largest = std::numeric_limits<Real<T>>::max();
    constexpr K none = std::numeric_limits<K>::max();
    // The keys of NaN, and so of a missing float, lie beyond the infinities.
    const K key = key_of(static_cast<Real<T>>(value));
    if constexpr (!is_float_v<T>) is_left_out |= samples.values.missing.is(value);
    const K lowest = takes_only_positive ? 1 : key_of(-largest);
    const bool counts = (key >= lowest) & (key <= key_of(largest)) & !is_left_out;
    return {quantile::either<K>(counts, key, none), quantile::either<K>(counts, ~key, none)};
  }

  template <class T>
  SHARDRUN_HD void note(const Found<T>& found) const {
    if (found.least == std::numeric_limits<Key<T>>::max()) return;
    shared_min(range, key_of(quantile::value_of(found.least)));
    shared_min(range + 1, ~key_of(quantile::value_of<Key<T>>(~found.negated_greatest)));
  }

  template <class Loops>
  void operator()(Loops& loops) const;
};

// Writes the bins of a table, and adds up its other slots in their order.
struct Finish {
  Table table;
  Output out;
  std::int64_t* outside = nullptr;

  template <class Loops>
  void operator()(Loops& loops) const {
    const Finish self = *this;
    loops.for_each_cell(table.cells, table.slots,
                        [=] SHARDRUN_HD(Index cell, Index slot) { self.finish(cell, static_cast<int>(slot)); });
  }

  SHARDRUN_HD void finish(Index cell, int slot) const {
    const int bins = table.slots - extra_slots;
    const std::int64_t* words = table.at(cell, slot);
    if (slot == 0 || slot > bins) {
      if (*words != 0) shared_add(outside + (slot == 0 ? 0 : slot - bins), *words);
    } else if (table.has_weights) {
      ExactSum sum;
      sum.add(words, table.limbs);
      out.put(cell * bins + slot - 1, sum.value());
    } else {
      out.as<std::int64_t>()[cell * bins + slot - 1] = *words;
    }
  }
};

}  // namespace shardrun::histogram
