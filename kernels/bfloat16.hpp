// bfloat16: the upper half of a float32. It is only stored; arithmetic is done on the float that it converts to.
#pragma once

#include "kernels/portable.hpp"

namespace shardrun {

class Bfloat16 {
 public:
  Bfloat16() = default;

  // Rounds to nearest, with ties to even.
  SHARDRUN_HD explicit Bfloat16(float value) {
    const auto word = same_bits<std::uint32_t>(value);
    const bool is_nan = (word & 0x7fffffff) > 0x7f800000;
    bits_ = static_cast<std::uint16_t>((is_nan ? word | 0x400000 : word + 0x7fff + (word >> 16 & 1)) >> 16);
  }

  template <class T>
  SHARDRUN_HD explicit Bfloat16(T value) : Bfloat16(rounded_to_odd(value)) {}

  SHARDRUN_HD operator float() const { return same_bits<float>(std::uint32_t{bits_} << 16); }

 private:
  template <class T>
  using Exact = std::conditional_t<std::is_integral_v<T>, long double, T>;

  // Rounding to odd on the way makes the last rounding the only one that counts.
  template <class T>
  SHARDRUN_HD static float rounded_to_odd(T value) {
    const Exact<T> exact = value;
    const auto nearest = static_cast<float>(exact);
    if (nearest == exact || std::isnan(nearest)) return nearest;
    return same_bits<float>((same_bits<std::uint32_t>(nearest) - (std::abs(nearest) > std::abs(exact) ? 1 : 0)) | 1);
  }

  std::uint16_t bits_;
};

}  // namespace shardrun
