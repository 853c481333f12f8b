#include "kernels/cpu/narrow.hpp"

#include <utility>

#include "kernels/cpu/simd.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace shardrun::cpu {
namespace {

// Compilers do not vectorise conversions of float16.
#ifdef __x86_64__
bool converts_halves() { return vector_bytes() >= 32; }

[[gnu::target("avx2,f16c")]] void widen_halves(const Half* from, float* to, Index count) {
  Index i = 0;
  for (; i + 8 <= count; i += 8)
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  for (; i < count; ++i) to[i] = static_cast<float>(from[i]);
}

[[gnu::target("avx2,f16c")]] void narrow_floats(const float* from, Half* to, Index count) {
  Index i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
  for (; i < count; ++i) to[i] = static_cast<Half>(from[i]);
}
#else
bool converts_halves() { return true; }
void widen_halves(const Half* from, float* to, Index count) { std::copy_n(from, count, to); }
void narrow_floats(const float* from, Half* to, Index count) { std::copy_n(from, count, to); }
#endif

template <class From, class To>
void cast_all(const From* __restrict from, To* __restrict to, Index count) {
  with_simd([=](auto) {
    for (Index i = 0; i < count; ++i) to[i] = static_cast<To>(from[i]);
  });
}

void narrow_floats(const float* from, Bfloat16* to, Index count) { cast_all(from, to, count); }

template <class To>
bool try_add_to_halves(const float* left, const float* right, To* to, Index count) {
  constexpr Index step = 1024;
  constexpr float overflows = std::is_same_v<To, Half> ? 65520 : 0x1.ffp127F;
  std::uint32_t unusual = 0;
  for (Index first = 0; first < count && unusual == 0; first += step) {
    const Index size = std::min(step, count - first);
    float sums[step];
    with_simd([&](auto) {
      std::uint32_t found = 0;
      for (Index i = 0; i < size; ++i) {
        float sum = left[first + i];
        const float error = add_with_error(sum, right[first + i]);
        // Rounding to odd here makes the rounding to 16 bits the only one that counts.
        const std::uint32_t towards_zero = bits_of(sum) - ((bits_of(sum) ^ bits_of(error)) >> 31);
        sums[i] = error == 0 ? sum : same_bits<float>(towards_zero | 1);
        found |= std::abs(sum + error) < overflows ? 0 : 1;  // the error is NaN if finding it overflowed
      }
      unusual = found;
    });
    narrow_floats(sums, to + first, size);
  }
  return unusual == 0;
}

template <class T, class To>
bool try_add_integers(const View& left, const View& right, const Output& out) {
  std::uint64_t unusual = 0;
  with_simd([&, left, right, out](auto) {
    const T* __restrict first = left.as<T>();
    const T* __restrict second = right.as<T>();
    To* __restrict to = out.as<To>();
    const Index count = left.size();
    std::uint64_t found = 0;
    for (Index i = 0; i < count; ++i) {
      const auto sum = static_cast<T>(bits_of(first[i]) + bits_of(second[i]));
      const bool wraps = std::is_signed_v<T> ? (((sum ^ first[i]) & (sum ^ second[i])) >> 63) != 0 : sum < first[i];
      const auto narrow = static_cast<To>(sum);
      const bool is_refused = wraps | std::cmp_not_equal(narrow, sum) | (out.has_fill & (narrow == fill_value<To>()));
      const bool lacks = left.missing.is(first[i]) | right.missing.is(second[i]);
      to[i] = lacks ? fill_value<To>() : narrow;
      found |= (is_refused & !lacks) ? 1 : 0;
    }
    unusual = found;
  });
  return unusual == 0;
}

}  // namespace

std::optional<View> try_widen_halves(const View& tile, const Output& out) {
  if (!is_half(tile.type) || out.type != Type::f32 || !converts_halves()) return {};
  tile.type == Type::f16 ? widen_halves(tile.as<Half>(), out.as<float>(), tile.size())
                         : cast_all(tile.as<Bfloat16>(), out.as<float>(), tile.size());
  if (!tile.missing.declared) return View{out.data, out.type, tile.rows, tile.columns};
  const auto mark = Missing::reserved_nan<float>();
  with_simd([tile, out, mark](auto) {
    const auto* __restrict from = tile.as<std::uint16_t>();
    auto* __restrict to = out.as<float>();
    const auto absent = tile.missing.value<std::uint16_t>();
    const float wide_absent = mark;
    for (Index i = 0, count = tile.size(); i < count; ++i) to[i] = from[i] == absent ? wide_absent : to[i];
  });
  return View{out.data, out.type, tile.rows, tile.columns, Missing::as(mark)};
}

bool try_add(const View& left, const View& right, const Output& out) {
  if (left.type == Type::f32 && out.type == Type::f16 && converts_halves())
    return try_add_to_halves(left.as<float>(), right.as<float>(), out.as<Half>(), left.size());
  if (left.type == Type::f32 && out.type == Type::bf16)
    return try_add_to_halves(left.as<float>(), right.as<float>(), out.as<Bfloat16>(), left.size());
  if (is_float(left.type)) return false;
  return with_type(out.type, [&]<class To>(To) {
    if constexpr (is_float_v<To>) {
      return false;
    } else {
      return left.type == Type::i64 ? try_add_integers<std::int64_t, To>(left, right, out)
                                    : try_add_integers<std::uint64_t, To>(left, right, out);
    }
  });
}

}  // namespace shardrun::cpu
