// Tells whether floats of any type hold a NaN, as fast as memory can be read.
#pragma once

#include "kernels/backend.hpp"

namespace shardrun {

struct FindNan {
  static constexpr Index alignment = 16;

  View values;                    // which start at a multiple of the alignment
  std::int64_t* found = nullptr;  // is lowered to -1 if there is one

  template <class Loops>
  void operator()(Loops& loops) const {
    // Adding `bias` to the magnitudes in a word carries into the place of a sign only from those above infinity's.
    std::uint64_t signs = 0;
    std::uint64_t bias = 0;
    with_type(values.type, [&]<class T>(T) {
      if constexpr (is_float_v<T>) {
        const std::uint64_t each = ~std::uint64_t{0} / std::numeric_limits<Bits<T>>::max();
        const std::uint64_t magnitude = std::numeric_limits<Key<T>>::max();
        signs = each * (magnitude + 1);
        bias = each * (magnitude - bits_of(static_cast<T>(static_cast<Arithmetic<T>>(infinity))));
      }
    });
    constexpr int run_bytes = Loops::run_bytes;
    using Words = Run<std::uint64_t, run_bytes / 8>;
    const Index bytes = values.bytes();
    const auto* first = values.as<std::byte>();
    std::int64_t* flag = found;
    loops.for_each(ceil_div(bytes, run_bytes), [=] SHARDRUN_HD(Index i) {
      const auto* from = static_cast<const std::byte*>(__builtin_assume_aligned(first + i * run_bytes, alignment));
      Words words{};
      if ((i + 1) * run_bytes <= bytes) {
        memcpy(&words, from, run_bytes);
      } else {
        SHARDRUN_UNROLL
        for (int at = 0; at < run_bytes; ++at) {
          if (i * run_bytes + at < bytes) words[at / 8] |= static_cast<std::uint64_t>(from[at]) << (at % 8 * 8);
        }
      }
      std::uint64_t carries = 0;
      for (const std::uint64_t word : words.values) carries |= (word & ~signs) + bias;
      if ((carries & signs) != 0) shared_min(flag, -1);
    });
  }
};

}  // namespace shardrun
