// The CPU's loop for reductions (see folds.hpp).
#pragma once

#include <numeric>

#include "kernels/cpu/simd.hpp"
#include "kernels/view.hpp"

namespace shardrun::cpu {

// Lanes that advance together, and how many values each takes between checks for a spoilt partial.
inline constexpr int fold_lanes = 64;
inline constexpr int fold_depth = 8;

// Lane j takes values[first + j], and then every `period` further on, for `depth` values in all.
template <int Depth, class Fold>
bool try_fold_strip(const Fold fold, const typename Fold::Value* __restrict values, Index first, Index period,
                    int lanes, const typename Fold::Partial* __restrict before,
                    typename Fold::Partial* __restrict after) {
  std::uint64_t lost = 0;
  for (int j = 0; j < lanes; ++j) {
    auto partial = before[j];
#pragma GCC unroll 8
    for (int i = 0; i < Depth; ++i) {
      const Index at = first + i * period + j;
      lost |= fold.try_add(partial, values[at], at);
    }
    after[j] = partial;
  }
  return lost == 0;
}

// Folds the elements [begin, end), which hold `inner` interleaved lines starting with `first_line`.
template <class Fold>
void fold_segment(const Fold& fold, const typename Fold::Value* values, Index begin, Index end, Index inner,
                  Index first_line) {
  using Partial = Fold::Partial;
  // With a period of whole rows, a lane stays in its line.
  const Index whole_vectors = std::lcm(inner, Index{16});
  const Index period = inner < fold_lanes ? round_up(fold_lanes, whole_vectors) : inner;
  Partial buffers[2][fold_lanes];
  for (Index strip = 0; strip < std::min(period, end - begin); strip += fold_lanes) {
    const int lanes = static_cast<int>(std::min<Index>(fold_lanes, period - strip));
    Index line_of[fold_lanes];
    Partial* partials = buffers[0];
    Partial* spare = buffers[1];
    for (Index j = 0, column = strip % inner; j < lanes; ++j, column = column + 1 == inner ? 0 : column + 1) {
      line_of[j] = first_line + column;
      partials[j] = fold.start(line_of[j]);
    }
    for (Index first = begin + strip; first < end;) {
      const bool deep = first + (fold_depth - 1) * period + lanes <= end;
      const Index next = first + (deep ? fold_depth : 1) * period;
      const int active = static_cast<int>(std::min<Index>(lanes, end - first));
      std::copy(partials + active, partials + lanes, spare + active);
      if (deep ? try_fold_strip<fold_depth>(fold, values, first, period, active, partials, spare)
               : try_fold_strip<1>(fold, values, first, period, active, partials, spare)) {
        std::swap(partials, spare);
      } else {
        for (Index row = first; row < next; row += period) {
          for (int j = 0; j < active; ++j) fold.add(partials[j], values[row + j], row + j, line_of[j]);
        }
      }
      first = next;
    }
    // Lanes of one line merge in registers where they can, which spares the shared state.
    for (Index j = lanes - 1; j >= 0; --j) {
      if (j >= inner) {
        Partial merged = partials[j - inner];
        if (fold.try_merge(merged, partials[j]) == 0) {
          partials[j - inner] = merged;
          continue;
        }
      }
      fold.flush(partials[j], line_of[j]);
    }
  }
}

template <class Fold>
void fold(const typename Fold::Value* values, Lines lines, const Fold& fold) {
  const Index size = lines.length * lines.inner;
  with_simd([&](auto) {
    for (Index outer = 0; outer < lines.outer; ++outer) {
      fold_segment(fold, values, outer * size, (outer + 1) * size, lines.inner, outer * lines.inner);
    }
  });
}

}  // namespace shardrun::cpu
