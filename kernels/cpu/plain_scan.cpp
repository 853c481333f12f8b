#include "kernels/cpu/plain_scan.hpp"

#include "kernels/cpu/kmeans/vectors.hpp"
#include "kernels/scan_algebra.hpp"

namespace shardrun::cpu {
namespace {

template <class T>
using SumOf =
    std::conditional_t<is_float_v<T>, std::conditional_t<sizeof(T) == 4, Float32Sum, Float64Sum>, IntegerSum<T>>;

// Float64Sum keeps values of this size and more on a track of their own.
constexpr double least_huge = 0x1p960;

// The 32 pairs of each strip lie in the lanes of a few vectors.
template <class T, int Lanes, bool MayBeMissing>
class FloatBlock {
 public:
  using Doubles = Vector<double, Lanes>;
  using Words = Vector<std::int64_t, Lanes>;

  FloatBlock(const T* values, int length, Missing missing)
      : values_(values), length_(length), missing_(broadcast<Lanes>(missing.value<Key<T>>())) {}

  // Of all that was read.
  bool is_plain() const { return are_below(greatest_read_, least_huge); }

  double total() {
    Doubles sums[vectors]{};
    for_each_strip(
        [&](const T* strip, int) { unrolled<vectors>([&](auto i) { sums[i] += pairs_at(strip, i).sums; }); });
    double lanes[strip_pairs];
    std::memcpy(lanes, sums, sizeof lanes);
    for (int half = strip_pairs / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
  }

  // Returns false if a result is too large for its type.
  template <class Out>
  bool scan(double running, bool exclusive, Out* out) {
    Words greatest_written{};
    for_each_strip([&](const T* strip, int done) {
      Pairs pairs[vectors];
      Doubles sums[vectors];
      unrolled<vectors>([&](auto i) { sums[i] = (pairs[i] = pairs_at(strip, i)).sums; });
      unrolled<5>([&](auto step) {
        unrolled<vectors>([&](auto from_top) {
          constexpr int i = vectors - 1 - from_top;
          sums[i] = from_below<1 << step, i>(sums) + sums[i];
        });
      });
      Out last[strip_size];
      Out* results = length_ - done >= strip_size ? out + done : last;
      const Doubles start = broadcast<Lanes>(running);
      unrolled<vectors>([&](auto i) {
        const Doubles before = start + from_below<1, i>(sums);
        const Doubles first = exclusive ? before : before + pairs[i].firsts;
        const Doubles second = before + (exclusive ? pairs[i].firsts : pairs[i].sums);
        unrolled<2>([&](auto half) {
          const int at = (2 * i + half) * Lanes;
          Doubles both = interleaved<half>(first, second, lanes);
          if constexpr (sizeof(Out) == 4) greatest_written = greater(greatest_written, magnitudes(both));
          if constexpr (MayBeMissing) both = lacks(strip + at) ? broadcast<Lanes>(not_a_number) : both;
          store(results + at, __builtin_convertvector(both, Vector<Out, Lanes>));
        });
      });
      if (results == last) std::copy_n(last, length_ - done, out + done);
      running += sums[vectors - 1][Lanes - 1];
    });
    return are_below(greatest_written, std::numeric_limits<float>::max());
  }

 private:
  static constexpr int vectors = strip_pairs / Lanes;
  static constexpr std::make_integer_sequence<int, Lanes> lanes{};

  struct Pairs {
    Doubles firsts;
    Doubles sums;
  };

  // They sort as the sizes do, with NaN above all.
  static Words magnitudes(Doubles values) { return same_bits<Words>(values) & std::numeric_limits<Index>::max(); }

  static bool are_below(Words sizes, double limit) {
    bool are = true;
    for (int lane = 0; lane < Lanes; ++lane) are &= sizes[lane] < same_bits<std::int64_t>(limit);
    return are;
  }

  template <int Half, int... I>
  static Doubles interleaved(Doubles a, Doubles b, std::integer_sequence<int, I...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (Half * Lanes / 2 + I / 2 + I % 2 * Lanes)...);
  }

  // What the lanes of one vector find `Distance` pairs before them, or zero.
  template <int Distance, int Number>
  static Doubles from_below(const Doubles (&sums)[vectors]) {
    if constexpr (Distance >= Lanes) {
      return Number < Distance / Lanes ? Doubles{} : sums[std::max(Number - Distance / Lanes, 0)];
    } else {
      const Doubles lower = Number == 0 ? Doubles{} : sums[std::max(Number - 1, 0)];
      return [&]<int... I>(std::integer_sequence<int, I...>) {
        return __builtin_shufflevector(lower, sums[Number], (Lanes - Distance + I)...);
      }(lanes);
    }
  }

  Words lacks(const T* values) const {
    return __builtin_convertvector(same_bits<Vector<Key<T>, Lanes>>(load<Lanes>(values)) == missing_, Words);
  }

  Doubles read(const T* values) {
    Doubles wide = converted<double>(load<Lanes>(values));
    if constexpr (MayBeMissing) wide = lacks(values) ? Doubles{} : wide;
    greatest_read_ = greater(greatest_read_, magnitudes(wide));
    return wide;
  }

  Pairs pairs_at(const T* strip, int number) {
    const Doubles low = read(strip + 2 * number * Lanes);
    const Doubles high = read(strip + (2 * number + 1) * Lanes);
    const Doubles firsts = alternate_lanes<0>(low, high, lanes);
    return {firsts, firsts + alternate_lanes<1>(low, high, lanes)};
  }

  // Zeros fill the last strip.
  template <class Visit>
  void for_each_strip(Visit visit) const {
    T last[strip_size]{};
    std::copy(values_ + length_ / strip_size * strip_size, values_ + length_, last);
    for (int done = 0; done < length_; done += strip_size)
      visit(length_ - done >= strip_size ? values_ + done : last, done);
  }

  const T* values_;
  int length_;
  Vector<Key<T>, Lanes> missing_;
  Words greatest_read_{};
};

// Calls visit(block, its number, its first offset) until that returns false, or a block holds an unusual value.
template <class T, class Visit>
bool for_each_float_block(const Scanner<SumOf<T>>& scanner, Visit visit) {
  bool is_plain = true;
  const auto run = [&](auto may_be_missing) {
    with_simd([&](auto bytes) {
      for (Index number = 0; number < scanner.block_count() && is_plain; ++number) {
        const auto [first, length] = scanner.block(number);
        FloatBlock<T, bytes / 8, may_be_missing> block(scanner.elements() + first, length, scanner.tile.values.missing);
        is_plain = visit(block, number, first) && block.is_plain();
      }
    });
  };
  scanner.tile.values.missing.declared ? run(std::true_type{}) : run(std::false_type{});
  return is_plain;
}

template <class T>
bool try_totals(const Scanner<SumOf<T>>& scanner) {
  if constexpr (is_float_v<T>) {
    return for_each_float_block<T>(scanner, [&](auto& block, Index number, Index) {
      scanner.set_total(number, {block.total()});
      return true;
    });
  } else {
    if (scanner.tile.values.missing.declared) return false;
    with_simd([&](auto) {
      for (Index number = 0; number < scanner.block_count(); ++number) {
        const auto [first, length] = scanner.block(number);
        const T* values = scanner.elements() + first;
        T high = 0;
        std::uint64_t low = 0;
        for (int i = 0; i < length; ++i) {
          high += values[i] >> 32;
          low += values[i] & 0xffffffff;
        }
        scanner.set_total(number, Int128{high} * (Int128{1} << 32) + low);
      }
    });
    return true;
  }
}

// Integers add up to the same in any order.
template <class T>
bool try_scan_integers(const Scanner<SumOf<T>>& scanner) {
  if (scanner.tile.values.missing.declared || scanner.out.type != scanner.tile.values.type || scanner.out.has_fill)
    return false;
  const bool exclusive = scanner.tile.exclusive;
  for (Index number = 0; number < scanner.block_count(); ++number) {
    const auto [first, length] = scanner.block(number);
    const T* values = scanner.elements() + first;
    T* results = scanner.out.template as<T>() + first;
    auto running = static_cast<T>(scanner.offset(number));
    if (running != scanner.offset(number)) return false;
    if (exclusive) *results++ = running;
    for (int i = 0; i < length - (exclusive ? 1 : 0); ++i) {
      if (__builtin_add_overflow(running, values[i], &running)) return false;
      results[i] = running;
    }
  }
  return true;
}

template <class T>
bool try_scan_floats(const Scanner<SumOf<T>>& scanner) {
  const Output& out = scanner.out;
  if (out.type != Type::f32 && out.type != Type::f64) return false;
  return with_float_type(out.type, [&]<class Out>(Out) {
    return for_each_float_block<T>(scanner, [&](auto& block, Index number, Index first) {
      const double offset = SumOf<T>::plain_result(scanner.offset(number));
      return std::abs(offset) < least_huge && block.scan(offset, scanner.tile.exclusive, out.as<Out>() + first);
    });
  });
}

}  // namespace

bool try_wide_totals(const ScanTile& tile) {
  return tile.op == ScanOp::sum &&
         with_kernel_type(tile.values.type, [&]<class T>(T) { return try_totals<T>({.tile = tile}); });
}

bool try_wide_scan(const ScanTile& tile, const Output& out) {
  return tile.op == ScanOp::sum && with_kernel_type(tile.values.type, [&]<class T>(T) {
           if constexpr (is_float_v<T>) {
             return try_scan_floats<T>({.tile = tile, .out = out});
           } else {
             return try_scan_integers<T>({.tile = tile, .out = out});
           }
         });
}

}  // namespace shardrun::cpu
