// Element types, and the one place where a run-time type becomes a C++ type.
#pragma once

#include <array>
#include <string_view>
#include <type_traits>

#include "kernels/bfloat16.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace shardrun {

// Checkpoints store these numbers, so a new type goes last.
enum class Type : std::uint8_t { i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64, bf16 };

inline constexpr std::array<std::string_view, 12> type_names{"int8",    "int16",   "int32",   "int64",
                                                             "uint8",   "uint16",  "uint32",  "uint64",
                                                             "float16", "float32", "float64", "bfloat16"};

constexpr std::string_view name_of(Type type) { return type_names.at(static_cast<std::size_t>(type)); }
SHARDRUN_HD constexpr bool is_float(Type type) { return type >= Type::f16; }
SHARDRUN_HD constexpr bool is_unsigned(Type type) { return type >= Type::u8 && type <= Type::u64; }
SHARDRUN_HD constexpr bool is_half(Type type) { return type == Type::f16 || type == Type::bf16; }
SHARDRUN_HD constexpr Index size_of(Type type) {
  return is_half(type) ? 2 : Index{is_float(type) ? 2 : 1} << (static_cast<int>(type) % 4);
}

// The smallest type of `family` (i8, u8, f16 or bf16) with at least `bytes` bytes, or else its largest.
constexpr Type sized(Type family, Index bytes) {
  while (size_of(family) < std::min<Index>(bytes, 8))
    family = is_half(family) ? Type::f32 : static_cast<Type>(static_cast<int>(family) + 1);
  return family;
}

// NumPy's result type. Neither 16-bit float holds the other, so together they give float32.
constexpr Type promote(Type a, Type b) {
  if (a < b) std::swap(a, b);
  if (a == Type::bf16 && b == Type::f16) return Type::f32;
  if (is_float(a)) return sized(a, is_float(b) ? size_of(b) : 2 * size_of(b));
  if (is_unsigned(a) == is_unsigned(b)) return a;
  return a == Type::u64 ? Type::f64 : sized(b, 2 * size_of(a));
}

// The type of sums: float64, int64 or uint64.
constexpr Type widest(Type type) {
  if (is_float(type)) return Type::f64;
  return is_unsigned(type) ? Type::u64 : Type::i64;
}

// Kernels are built for float32, float64, int64 and uint64. These two choose the one that holds a type exactly.
constexpr Type kernel_type(Type type) { return is_float(type) ? promote(type, Type::f32) : widest(type); }
constexpr Type float_kernel_type(Type type) { return size_of(type) == 8 ? type : promote(type, Type::f32); }

#ifdef __CUDACC__
using Half = __half;
#else
using Half = _Float16;
#endif

template <class T>
inline constexpr bool is_float_v = !std::is_integral_v<T>;

template <class T>
inline constexpr bool is_half_v = is_float_v<T> && sizeof(T) == 2;

// The narrowest C++ type with arithmetic that holds T.
template <class T>
using Arithmetic = std::conditional_t<is_half_v<T>, float, T>;

// The unsigned integer of T's size.
template <class T>
using Bits = std::conditional_t<
    sizeof(T) == 8, std::uint64_t,
    std::conditional_t<sizeof(T) == 4, std::uint32_t, std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint8_t>>>;

template <class T>
SHARDRUN_HD Bits<T> bits_of(T value) {
  return same_bits<Bits<T>>(value);
}

// Calls visit(T{}).
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Visit>
SHARDRUN_HD auto with_type(Type type, Visit&& visit) {
  switch (type) {
    case Type::i8: return visit(std::int8_t{});
    case Type::i16: return visit(std::int16_t{});
    case Type::i32: return visit(std::int32_t{});
    case Type::i64: return visit(std::int64_t{});
    case Type::u8: return visit(std::uint8_t{});
    case Type::u16: return visit(std::uint16_t{});
    case Type::u32: return visit(std::uint32_t{});
    case Type::u64: return visit(std::uint64_t{});
    case Type::f16: return visit(Half{});
    case Type::bf16: return visit(Bfloat16{});
    case Type::f32: return visit(float{});
    default: return visit(double{});
  }
}

template <class Visit>
auto with_float_type(Type type, Visit&& visit) {
  return type == Type::f32 ? visit(float{}) : visit(double{});
}

template <class Visit>
auto with_kernel_type(Type type, Visit&& visit) {
  if (is_float(type)) return with_float_type(type, visit);
  return type == Type::i64 ? visit(std::int64_t{}) : visit(std::uint64_t{});
}

// A signed integer that sorts as the value does, with -0 below +0 and NaNs beyond the infinities.
template <class T>
using Key = std::make_signed_t<Bits<T>>;

template <class T>
SHARDRUN_HD Key<T> flip_to_key(Key<T> bits) {
  if constexpr (is_float_v<T>) return bits ^ ((bits >> (8 * sizeof(T) - 1)) & std::numeric_limits<Key<T>>::max());
  if constexpr (std::is_unsigned_v<T>) return bits ^ std::numeric_limits<Key<T>>::min();
  return bits;
}

template <class T>
SHARDRUN_HD Key<T> key_of(T value) {
  return flip_to_key<T>(same_bits<Key<T>>(value));
}

template <class T>
SHARDRUN_HD T value_of_key(Key<T> key) {
  return same_bits<T>(flip_to_key<T>(key));
}

// From a value's bits, in integers, which compilers vectorise for float16 too.
template <class T>
bool is_nan_word(Bits<T> word) {
  if constexpr (is_float_v<T>) return (word & std::numeric_limits<Key<T>>::max()) > bits_of(static_cast<T>(infinity));
  return false;
}

template <class T>
SHARDRUN_HD bool is_nan(T value) {
  if constexpr (is_float_v<T>) return std::isnan(static_cast<Arithmetic<T>>(value));
  return false;
}

}  // namespace shardrun
