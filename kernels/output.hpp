// Where kernels put results: rounded once to the output's type, or refused.
#pragma once

#include <optional>

#include "kernels/exact.hpp"

namespace shardrun {

// The first result that a kernel refused, packed in one word so that the least word is the earliest.
struct Fault {
  enum Kind : std::uint8_t { overflow, fraction, inexact };

  Index index;
  int tag;
  Kind kind;

  SHARDRUN_HD std::int64_t packed() const { return (index << 8) | (tag << 2) | kind; }
  // Nothing for no_index, at which the word starts.
  static std::optional<Fault> unpack(std::int64_t word) {
    if (word == no_index) return {};
    return Fault{word >> 8, static_cast<int>(word >> 2) & 63, static_cast<Kind>(word & 3)};
  }
};

// What an output holds where a value is missing. Every NaN that is written has this pattern too.
template <class T>
SHARDRUN_HD T fill_value() {
  if constexpr (is_half_v<T>) {
    return same_bits<T>(std::uint16_t{std::is_same_v<T, Half> ? 0x7e00 : 0x7fc0});
  } else if constexpr (is_float_v<T>) {
    return std::numeric_limits<T>::quiet_NaN();
  } else {
    return std::is_signed_v<T> ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
  }
}

struct Output {
  void* data = nullptr;
  std::int64_t* fault = nullptr;
  Type type = Type::f64;
  bool has_fill = false;  // the fill value is then not available to integer results
  std::uint8_t tag = 0;   // tells the outputs of one kernel apart in a Fault

  template <class T>
  SHARDRUN_HD T* as() const {
    return static_cast<T*>(data);
  }

  SHARDRUN_HD void refuse(Index at, Fault::Kind kind = Fault::overflow) const {
    shared_min(fault, Fault{at, tag, kind}.packed());
  }

  SHARDRUN_HD void put(Index at, double value) const {
    if (type == Type::f64) {
      as<double>()[at] = std::isnan(value) ? not_a_number : value;
    } else {
      put_narrowed(*this, at, value);
    }
  }

  SHARDRUN_HD void put(Index at, Int128 value) const {
    if (type == Type::i64 && value > std::numeric_limits<Index>::min() && value <= std::numeric_limits<Index>::max()) {
      as<std::int64_t>()[at] = static_cast<std::int64_t>(value);
    } else {
      put_integer(*this, at, value);
    }
  }

  SHARDRUN_HD void put(Index at, std::int64_t value) const { put(at, Int128{value}); }
  SHARDRUN_HD void put(Index at, std::uint64_t value) const { put(at, Int128{value}); }
  SHARDRUN_HD void put(Index at, Binary value) const { put_binary(*this, at, value); }
  SHARDRUN_HD void put_missing(Index at) const { put_fill(*this, at); }

  // The type's largest or smallest value; for floats, an infinity.
  SHARDRUN_HD void put_limit(Index at, bool largest) const {
    if (is_float(type)) return put(at, largest ? infinity : -infinity);
    with_type(type, [&]<class T>(T) {
      if constexpr (!is_float_v<T>)
        as<T>()[at] = largest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    });
  }

  // The fast way to store neighbouring floats. Returns false, with nothing stored, if one needs put()'s care.
  template <int Count>
  SHARDRUN_HD bool try_put(Index at, const Run<double, Count>& values) const {
    if (type == Type::f64) return try_put_as<double>(at, values);
    return type == Type::f32 && try_put_as<float>(at, values);
  }

  template <class T, class From, int Count>
  SHARDRUN_HD bool try_put_as(Index at, const Run<From, Count>& values) const {
    Run<T, Count> rounded;
    Bits<T> unusual = 0;
    SHARDRUN_UNROLL
    for (int i = 0; i < Count; ++i) {
      rounded[i] = static_cast<T>(values[i]);
      unusual |= is_finite(rounded[i]) ? 0 : 1;
    }
    if (unusual == 0) rounded.store(as<T>() + at);
    return unusual == 0;
  }

 private:
  // These take a copy: a pointer would move a GPU kernel's parameters to slow memory.
  SHARDRUN_RARE static void put_narrowed(Output out, Index at, double value) {
    if (out.type == Type::f32) {
      out.put_float<float>(at, value);
    } else if (is_half(out.type)) {
      out.type == Type::f16 ? out.put_float<Half>(at, value) : out.put_float<Bfloat16>(at, value);
    } else if (std::abs(value) > 0x1p64) {
      out.refuse(at);
    } else if (value != std::trunc(value)) {
      out.refuse(at, Fault::fraction);
    } else if (std::abs(value) == 0x1p64) {
      out.refuse(at);
    } else {
      const Int128 size = static_cast<std::uint64_t>(std::abs(value));
      out.put_whole(at, value < 0 ? -size : size);
    }
  }

  SHARDRUN_RARE static void put_integer(Output out, Index at, Int128 value) {
    is_float(out.type) ? put_binary(out, at, Binary::of(value)) : out.put_whole(at, value);
  }

  SHARDRUN_RARE static void put_binary(Output out, Index at, Binary value) {
    if (is_float(out.type)) {
      const double rounded = out.type == Type::f64 ? value.nearest() : value.odd();
      is_finite(rounded) ? out.put(at, rounded) : out.refuse(at);
    } else if (value.top() > 64) {
      out.refuse(at);
    } else {
      const int drop = std::clamp(-value.exponent, 0, 64);
      const Int128 size = Int128{value.magnitude} >> drop;
      if (value.has_dropped || size << drop != value.magnitude) return out.refuse(at, Fault::fraction);
      out.put_whole(at, (value.negative ? -size : size) * (Int128{1} << std::max(value.exponent, 0)));
    }
  }

  SHARDRUN_RARE static void put_fill(Output out, Index at) {
    with_type(out.type, [&]<class T>(T) { out.as<T>()[at] = fill_value<T>(); });
  }

  template <class T>
  SHARDRUN_HD void put_float(Index at, double value) const {
    const auto rounded = static_cast<T>(value);
    if (is_finite(value) && !is_finite(static_cast<float>(rounded))) refuse(at);
    as<T>()[at] = std::isnan(value) ? fill_value<T>() : rounded;
  }

  SHARDRUN_HD void put_whole(Index at, Int128 value) const {
    with_type(type, [&]<class T>(T) {
      if constexpr (!is_float_v<T>) {
        const auto narrow = static_cast<T>(value);
        if (narrow != value || (has_fill && narrow == fill_value<T>())) refuse(at);
        as<T>()[at] = narrow;
      }
    });
  }
};

}  // namespace shardrun
