// The algebras of scans. Each has a Value, which runs inside a block, and a Carry, which crosses blocks. Both
// combine with +, and both are empty when value-initialised.
#pragma once

#include "kernels/binned.hpp"
#include "kernels/scan_tile.hpp"
#include "kernels/statistics.hpp"

namespace shardrun {

// Sums of float32 cannot overflow float64.
struct Float32Sum {
  using Element = float;
  using Value = double;
  using Carry = Binned;
  static constexpr bool has_plain_result = true;

  SHARDRUN_HD static Value load(float element) { return element; }
  SHARDRUN_HD static Carry to_carry(Value value) { return Binned::of(value); }
  SHARDRUN_HD static Value from_carry(const Carry& carry) { return carry.value(); }
  SHARDRUN_HD static double plain_result(Value value) { return value; }
  SHARDRUN_HD static void put(const Output& out, Index at, Value value) { out.put(at, value); }
};

// Huge values run on a scaled track of their own, so that only a prefix can overflow, never a partial sum.
struct Float64Sum {
  using Element = double;
  using Carry = Binned;
  static constexpr bool has_plain_result = true;

  struct Value {
    double ordinary;
    double huge;  // times 2^-128
    SHARDRUN_HD friend Value operator+(Value a, Value b) { return {a.ordinary + b.ordinary, a.huge + b.huge}; }
  };

  SHARDRUN_HD static Value load(double element) {
    const bool ordinary = std::abs(element) < 0x1p960;
    return {ordinary ? element : 0.0, (ordinary ? 0.0 : element) * 0x1p-128};
  }

  SHARDRUN_HD static Carry to_carry(Value value) { return Binned::of(value.ordinary) + Binned::of(value.huge, 128); }

  SHARDRUN_HD static Value from_carry(const Carry& carry) {
    const double value = carry.value();
    return is_finite(value) ? load(value) : Value{0.0, carry.value(-128)};
  }

  SHARDRUN_HD static double plain_result(Value value) { return value.ordinary + value.huge * 0x1p128; }

  SHARDRUN_HD static void put(const Output& out, Index at, Value value) {
    const double result = plain_result(value);
    is_finite(value.huge) && !is_finite(result) ? out.refuse(at) : out.put(at, result);
  }
};

template <class T>
struct IntegerSum {
  using Element = T;
  using Value = Int128;
  using Carry = Int128;
  static constexpr bool has_plain_result = false;

  SHARDRUN_HD static Value load(T element) { return element; }
  SHARDRUN_HD static Carry to_carry(Value value) { return value; }
  SHARDRUN_HD static Value from_carry(Carry carry) { return carry; }
  SHARDRUN_HD static void put(const Output& out, Index at, Value value) { out.put(at, value); }
};

// Floats that are summed to integers. A sum is refused from the first element on that no two integers differ by.
struct WholeSum {
  using Element = double;
  using Carry = Binned;
  static constexpr bool has_plain_result = false;

  struct Value {
    Int128 sum;
    double flaw;  // infinity after a huge element, and minus infinity or NaN after one that is not whole
    SHARDRUN_HD friend Value operator+(Value a, Value b) { return {a.sum + b.sum, a.flaw + b.flaw}; }
  };

  SHARDRUN_HD static Value load(double element) {
    if (element != std::trunc(element)) return {0, -infinity};
    if (std::abs(element) >= 0x1p64) return {0, infinity};
    const Int128 size = static_cast<std::uint64_t>(std::abs(element));
    return {element < 0 ? -size : size, 0};
  }

  // A block's total has under 80 bits, so each half is exact in float64 and no bin drops any.
  SHARDRUN_HD static Carry to_carry(Value value) {
    const auto half = [](Int128 bits) { return static_cast<double>(static_cast<std::int64_t>(bits)); };
    return Binned::of(half(value.sum >> 40), 40) + Binned::of(half(value.sum & ((Int128{1} << 40) - 1))) +
           Binned::of(value.flaw);
  }

  SHARDRUN_HD static Value from_carry(const Carry& carry) {
    const double rough = carry.value();
    return {carry.whole_value(), is_finite(rough) ? 0 : rough};
  }

  SHARDRUN_HD static void put(const Output& out, Index at, Value value) {
    value.flaw == 0 ? out.put(at, value.sum) : out.refuse(at, value.flaw > 0 ? Fault::overflow : Fault::fraction);
  }
};

template <class T>
struct RunningExtreme {
  using Element = T;
  static constexpr bool has_plain_result = false;

  struct Value {
    std::int64_t key;
    std::int64_t present;
    SHARDRUN_HD friend Value operator+(Value a, Value b) {
      return b.present == 0 || (a.present != 0 && a.key <= b.key) ? a : b;
    }
  };
  using Carry = Value;

  bool least;

  SHARDRUN_HD Value load(T element) const {
    const auto keys = ExtremeKeys::of(element);
    return {least ? keys.least : keys.greatest, 1};
  }

  SHARDRUN_HD static Carry to_carry(Value value) { return value; }
  SHARDRUN_HD static Value from_carry(Carry carry) { return carry; }

  SHARDRUN_HD void put(const Output& out, Index at, Value value) const {
    if (value.present == 0) return out.put_limit(at, least);
    out.put(at, value_of_key<Wide<T>>(least ? value.key : ~value.key));
  }
};

// An algebra applied to a tile: what the loops over blocks need.
template <class Algebra>
struct Scanner {
  using Element = Algebra::Element;
  using Value = Algebra::Value;
  using Carry = Algebra::Carry;
  static_assert(sizeof(Carry) <= carry_bytes);

  // One block: `length` elements from offset `first`, tile.lines.inner apart.
  struct Block {
    Index first;
    int length;
  };

  Algebra algebra;
  ScanTile tile;
  Output out;

  SHARDRUN_HD Index block_count() const { return tile.lines.count() * tile.blocks(); }
  SHARDRUN_HD const Element* elements() const { return tile.values.as<Element>(); }

  // Blocks are numbered as elements are: by outer line, then along the line, then by inner line.
  SHARDRUN_HD Block block(Index number) const {
    const Lines& lines = tile.lines;
    const Index along = number / lines.inner;
    const Index step = along % tile.blocks() * tile.block;
    return {(along / tile.blocks() * lines.length + step) * lines.inner + number % lines.inner,
            static_cast<int>(std::min(tile.block, lines.length - step))};
  }

  SHARDRUN_HD static Carry& carry_at(void* carries, Index number) {
    return *reinterpret_cast<Carry*>(static_cast<std::byte*>(carries) + number * carry_bytes);
  }

  SHARDRUN_HD Value load(Element element) const {
    return tile.values.missing.is(element) ? Value{} : algebra.load(element);
  }

  SHARDRUN_HD void set_total(Index number, Value total) const {
    carry_at(tile.carries, number) = algebra.to_carry(total);
  }

  SHARDRUN_HD Value offset(Index number) const {
    return tile.carries == nullptr ? Value{} : algebra.from_carry(carry_at(tile.carries, number));
  }

  SHARDRUN_HD void put(Index at, Element element, Value result) const {
    tile.values.missing.is(element) ? out.put_missing(at) : algebra.put(out, at, result);
  }

  // Stores the first `count` of some neighbouring results.
  template <int Count>
  SHARDRUN_HD void put(Index at, int count, const Run<Element, Count>& elements, const Value (&results)[Count]) const {
    if constexpr (Algebra::has_plain_result) {
      Run<double, Count> plain;
      SHARDRUN_UNROLL
      for (int i = 0; i < Count; ++i) {
        const double result = algebra.plain_result(results[i]);
        plain[i] = tile.values.missing.is(elements[i]) ? not_a_number : result;
      }
      if (count >= Count && out.try_put(at, plain)) return;
    }
    SHARDRUN_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (i < count) put(at + i, elements[i], results[i]);
    }
  }
};

}  // namespace shardrun
