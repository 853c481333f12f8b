#include "kernels/cpu/simd.hpp"

#include <cstdlib>

namespace shardrun::cpu {

int vector_bytes() {
  static const int bytes = [] {
#ifdef __x86_64__
    const char* setting = std::getenv("SHARDRUN_VECTOR_BYTES");
    const long limit = setting == nullptr ? 64 : std::strtol(setting, nullptr, 10);
    if (limit >= 64 && __builtin_cpu_supports("x86-64-v4")) return 64;
    if (limit >= 32 && __builtin_cpu_supports("x86-64-v3")) return 32;
#endif
    return 16;
  }();
  return bytes;
}

}  // namespace shardrun::cpu
