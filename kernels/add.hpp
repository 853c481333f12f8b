// The algebra of add. Each sum is exact, and is rounded once, to the output's type.
#pragma once

#include "kernels/backend.hpp"
#include "kernels/cpu/narrow.hpp"

namespace shardrun::elementwise {

template <class T>
struct Operands {
  const T* left;
  const T* right;
  Missing left_missing;
  Missing right_missing;
  Output out;

  SHARDRUN_HD void add(Index at) const {
    if (left_missing.is(left[at]) || right_missing.is(right[at])) return out.put_missing(at);
    if constexpr (is_float_v<T>) {
      double sum = left[at];
      const double error = add_with_error(sum, right[at]);
      if (!is_finite(sum)) return is_finite(left[at]) && is_finite(right[at]) ? out.refuse(at) : out.put(at, sum);
      if (out.type == Type::f64 || error == 0) return out.put(at, sum);
      if (!is_float(out.type)) return put_split_integer(at, sum, error);
      // Rounding to odd here makes the rounding to the output's type the only one that counts.
      out.put(at, bits_of(sum) % 2 == 1 ? sum : std::nextafter(sum, error > 0 ? infinity : -infinity));
    } else {
      out.put(at, Int128{left[at]} + right[at]);
    }
  }

  SHARDRUN_RARE static void add_range(Operands self, Index first, Index end) {
    for (Index at = first; at < end; ++at) self.add(at);
  }

 private:
  SHARDRUN_HD void put_split_integer(Index at, double sum, double error) const {
    if (std::abs(sum) > 0x1p64) return out.refuse(at);
    if (error != std::trunc(error)) return out.refuse(at, Fault::fraction);
    // The error is whole and not zero, so the sum is beyond 2^53 and a quarter of it is a multiple of a half.
    const auto quarter = static_cast<std::int64_t>(sum / 4);
    out.put(at, Int128{quarter} * 4 + static_cast<std::int64_t>(sum - 4 * static_cast<double>(quarter) + error));
  }
};

template <class T, class Loops>
void add(Loops& loops, const View& left, const View& right, const Output& out) {
  using Values = Run<T, Loops::run_bytes / sizeof(T)>;
  constexpr int run = Loops::run_bytes / sizeof(T);
  const Operands<T> operands{left.as<T>(), right.as<T>(), left.missing, right.missing, out};
  const Index size = left.size();
  const bool plain = is_float_v<T> && out.type == left.type;
  const bool aligned = Values::aligned(operands.left) && Values::aligned(operands.right);
  loops.for_each(ceil_div(size, run), [=] SHARDRUN_HD(Index i) {
    const Index first = i * run;
    if (plain && first + run <= size) {
      Values sums = Values::load(operands.left + first, aligned);
      const Values addends = Values::load(operands.right + first, aligned);
      SHARDRUN_UNROLL
      for (int j = 0; j < run; ++j) sums[j] += addends[j];
      if (operands.out.template try_put_as<T>(first, sums)) return;
    }
    Operands<T>::add_range(operands, first, std::min(first + run, size));
  });
}

struct Add {
  View left;
  View right;
  Output out;

  template <class Loops>
  void operator()(Loops& loops) const {
    if (std::is_same_v<Loops, cpu::Loops> && cpu::try_add(left, right, out)) return;
    with_kernel_type(left.type, [&]<class T>(T) { add<T>(loops, left, right, out); });
  }
};

}  // namespace shardrun::elementwise
