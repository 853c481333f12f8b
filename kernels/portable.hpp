// What code shared by the CPU and the GPU needs from its compiler.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#define SHARDRUN_HD __host__ __device__
#else
#define SHARDRUN_HD
#endif

// Marks a rare path, which must not cost the hot loop its registers.
#define SHARDRUN_RARE __attribute__((noinline)) SHARDRUN_HD

#ifdef __CUDA_ARCH__
#define SHARDRUN_UNROLL _Pragma("unroll")
#else
#define SHARDRUN_UNROLL
#endif

namespace shardrun {

using Index = std::int64_t;
using Int128 = __int128;
using Uint128 = unsigned __int128;

inline constexpr Index no_index = std::numeric_limits<Index>::max();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

SHARDRUN_HD constexpr Index ceil_div(Index count, Index step) { return (count + step - 1) / step; }
SHARDRUN_HD constexpr Index round_up(Index count, Index step) { return ceil_div(count, step) * step; }

template <class To, class From>
SHARDRUN_HD To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

template <class T>
SHARDRUN_HD bool is_finite(T value) {
  static_assert(!std::is_class_v<T>, "widen a 16-bit float first");
  if constexpr (std::is_floating_point_v<T>) return std::abs(value) <= std::numeric_limits<T>::max();
  return true;
}

SHARDRUN_HD inline int bit_width(std::uint64_t value) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(static_cast<long long>(value));
#else
  return 64 - std::countl_zero(value);
#endif
}

// A GPU's threads share their results, so these are atomic there. A CPU thread owns its own.
SHARDRUN_HD inline std::int64_t shared_add(std::int64_t* word, std::int64_t value) {
#ifdef __CUDA_ARCH__
  return static_cast<std::int64_t>(
      atomicAdd(reinterpret_cast<unsigned long long*>(word), static_cast<unsigned long long>(value)));
#else
  const std::int64_t before = *word;
  *word += value;
  return before;
#endif
}

SHARDRUN_HD inline void shared_min(std::int64_t* word, std::int64_t value) {
  if (value >= *word) return;
#ifdef __CUDA_ARCH__
  atomicMin(reinterpret_cast<long long*>(word), value);
#else
  *word = value;
#endif
}

// Neighbouring values that move together: on the GPU, in one instruction when their address allows it.
template <class T, int Count>
struct alignas(std::min<std::size_t>(16, sizeof(T) * Count)) Run {
  T values[Count];

  SHARDRUN_HD T& operator[](int i) { return values[i]; }
  SHARDRUN_HD const T& operator[](int i) const { return values[i]; }

  SHARDRUN_HD static bool aligned(const T* address) {
    return reinterpret_cast<std::uintptr_t>(address) % alignof(Run) == 0;
  }

  SHARDRUN_HD static Run load(const T* from, [[maybe_unused]] bool is_aligned) {
#ifdef __CUDA_ARCH__
    if (is_aligned) return *reinterpret_cast<const Run*>(from);
#endif
    Run run;
    SHARDRUN_UNROLL
    for (int i = 0; i < Count; ++i) run[i] = from[i];
    return run;
  }

  SHARDRUN_HD void store(T* to) const {
#ifdef __CUDA_ARCH__
    if (aligned(to)) {
      *reinterpret_cast<Run*>(to) = *this;
      return;
    }
#endif
    SHARDRUN_UNROLL
    for (int i = 0; i < Count; ++i) to[i] = values[i];
  }
};

}  // namespace shardrun
