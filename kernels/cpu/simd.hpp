// Chooses the vector instructions at run time. Loops are plain C++, which the compiler vectorises once for each set.
#pragma once

#include <cstdint>
#include <type_traits>

namespace shardrun::cpu {

template <int Bytes>
using VectorBytes = std::integral_constant<int, Bytes>;

// The widest vectors of this processor: 64, 32 or 16 bytes. SHARDRUN_VECTOR_BYTES can lower it.
int vector_bytes();

#ifdef __x86_64__
template <class Body>
[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl,fma,f16c,bmi,bmi2,lzcnt"),
  gnu::flatten]] void with_avx512(Body& body) {
  body(VectorBytes<64>{});
}

template <class Body>
[[gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt"), gnu::flatten]] void with_avx2(Body& body) {
  body(VectorBytes<32>{});
}
#endif

// Calls body(VectorBytes<N>{}), inlined whole into a function built for those vectors.
template <class Body>
void with_simd(Body body) {
#ifdef __x86_64__
  if (vector_bytes() == 64) return with_avx512(body);
  if (vector_bytes() == 32) return with_avx2(body);
#endif
  body(VectorBytes<16>{});
}

}  // namespace shardrun::cpu
