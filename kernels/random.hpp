// Counter-based random numbers: a draw is a pure function of the seed, a stream and a global index, so it is the
// same on any rank and device.
#pragma once

#include "kernels/types.hpp"

namespace shardrun {

// The natural logarithm of a positive normal number. The C library's differs between machines in the last bit.
SHARDRUN_HD inline double portable_log(double value) {
  constexpr std::uint64_t root_half = 0x3fe6a09e667f3bcd;
  const auto power = static_cast<std::int64_t>(bits_of(value) - root_half) >> 52;
  const auto near_one = same_bits<double>(bits_of(value) - (static_cast<std::uint64_t>(power) << 52));
  const double ratio = (near_one - 1) / (near_one + 1);
  double series = 0;
  SHARDRUN_UNROLL
  for (int odd = 21; odd > 0; odd -= 2) series = series * (ratio * ratio) + 1.0 / odd;
  return 2 * ratio * series + static_cast<double>(power) * 0x1.62e42fefa39efp-1;
}

class Random {
 public:
  SHARDRUN_HD explicit Random(std::uint64_t seed) : key_(mix(seed + golden)) {}

  // An independent generator.
  SHARDRUN_HD Random stream(Index number) const { return Random(~bits(number)); }

  SHARDRUN_HD std::uint64_t bits(Index index) const {
    return mix(mix(static_cast<std::uint64_t>(index) * golden + key_) ^ key_);
  }

  // In (0, 1).
  SHARDRUN_HD double uniform(Index index) const { return (static_cast<double>(bits(index) >> 12) + 0.5) * 0x1p-52; }

  SHARDRUN_HD double exponential(Index index) const { return -portable_log(uniform(index)); }

  // In [0, bound), with a bias of at most 2^-64.
  SHARDRUN_HD std::uint64_t below(Index index, Uint128 bound) const {
    const std::uint64_t high = bits(index);
    return static_cast<std::uint64_t>((high * bound + ((mix(high) * bound) >> 64)) >> 64);
  }

  // Marsaglia's polar method.
  SHARDRUN_HD double normal(Index index) const {
    for (std::uint64_t state = bits(index);; state = mix(state + golden)) {
      const double x = (static_cast<double>(static_cast<std::int32_t>(state)) + 0.5) * 0x1p-31;
      const double y = (static_cast<double>(static_cast<std::int32_t>(state >> 32)) + 0.5) * 0x1p-31;
      const double radius = x * x + y * y;
      if (radius < 1) return x * std::sqrt(-2 * portable_log(radius) / radius);
    }
  }

 private:
  static constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;

  // SplitMix64's finaliser.
  SHARDRUN_HD static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  std::uint64_t key_;
};

}  // namespace shardrun
