#include "core/strided_copy.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "kernels/cpu/simd.hpp"

namespace shardrun {
namespace {

using Axes = std::span<const StridedCopy::Axis>;

Axes axes_of(const StridedCopy& block) { return {block.axes.data(), block.axes.size()}; }

// Calls visit(offset in the source, place) for each run.
template <class Visit>
void for_each_run(Axes axes, Index from, std::byte* to, Visit visit) {
  if (axes.empty()) return visit(from, to);
  const auto [count, from_step, to_step] = axes.back();
  if (axes.size() == 1) {
    for (Index i = 0; i < count; ++i) visit(from + i * from_step, to + i * to_step);
    return;
  }
  for (Index i = 0; i < count; ++i)
    for_each_run(axes.first(axes.size() - 1), from + i * from_step, to + i * to_step, visit);
}

// From the first byte of the source to the last.
Index span_of(const StridedCopy& block) {
  Index span = block.run;
  for (const StridedCopy::Axis& axis : block.axes) span += (axis.count - 1) * axis.from_step;
  return span;
}

// Transposes a square in registers. Interleaving the upper and lower halves moves one bit of each
// index from the row to the column.
template <class Word, std::size_t... Lane>
void transpose_square(const std::byte* from, Index from_step, std::byte* to, Index to_step,
                      std::index_sequence<Lane...> /*lanes*/) {
  constexpr int side = sizeof...(Lane);
  constexpr int index_bits = std::countr_zero(unsigned{side});
  using Vector [[gnu::vector_size(side * sizeof(Word))]] = Word;
  Vector rows[side];
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) std::memcpy(&rows[i], from + i * from_step, sizeof(Vector));
#pragma GCC unroll 4
  for (int bit = 0; bit < index_bits; ++bit) {
    Vector mixed[side];
#pragma GCC unroll 8
    for (int i = 0; i < side / 2; ++i) {
      mixed[2 * i] = __builtin_shufflevector(rows[i], rows[i + side / 2], (Lane / 2 + Lane % 2 * side)...);
      mixed[2 * i + 1] =
          __builtin_shufflevector(rows[i], rows[i + side / 2], (side / 2 + Lane / 2 + Lane % 2 * side)...);
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) std::memcpy(to + i * to_step, &rows[i], sizeof(Vector));
}

// In squares of `Side`, then smaller ones for what is left. The steps are the bytes between rows on each side.
template <Index Side, class Word>
void transpose(const std::byte* from, Index from_step, std::byte* to, Index to_step, Index rows, Index columns) {
  constexpr Index word = sizeof(Word);
  if constexpr (Side * word < 16) {
    StridedCopy::Axis inner{columns, word, to_step};
    StridedCopy::Axis outer{rows, from_step, word};
    if (columns < std::min<Index>(rows, 16)) std::swap(inner, outer);
    for (Index i = 0; i < outer.count; ++i) {
      for (Index j = 0; j < inner.count; ++j)
        std::memcpy(to + i * outer.to_step + j * inner.to_step, from + i * outer.from_step + j * inner.from_step, word);
    }
  } else {
    constexpr Index columns_ahead = 16;
    const Index whole_rows = rows / Side * Side;
    const Index whole_columns = columns / Side * Side;
    for (Index column = 0; whole_rows > 0 && column < whole_columns; column += Side) {
      // The processor does not foresee writes that are so far apart.
      for (Index next = column + columns_ahead; next < std::min(column + columns_ahead + Side, columns); ++next) {
        __builtin_prefetch(to + next * to_step, 1);
        __builtin_prefetch(to + next * to_step + (whole_rows - 1) * word, 1);
      }
      for (Index row = 0; row < whole_rows; row += Side) {
        transpose_square<Word>(from + row * from_step + column * word, from_step, to + column * to_step + row * word,
                               to_step, std::make_index_sequence<Side>());
      }
    }
    transpose<Side / 2, Word>(from + whole_rows * from_step, from_step, to + whole_rows * word, to_step,
                              rows - whole_rows, columns);
    transpose<Side / 2, Word>(from + whole_columns * word, from_step, to + whole_columns * to_step, to_step, whole_rows,
                              columns - whole_columns);
  }
}

// Copies runs of one word. Where the source is dense along the innermost axis and the destination along another, those
// two are transposed in vectors.
template <class Word>
void copy_words(StridedCopy copy, const std::byte* source) {
  constexpr Index word = sizeof(Word);
  const auto dense = std::ranges::find(copy.axes, word, &StridedCopy::Axis::to_step);
  if (dense == copy.axes.end() || dense == copy.axes.begin() || copy.axes.front().from_step != word) {
    return for_each_run(axes_of(copy), copy.from, copy.to,
                        [=](Index at, std::byte* place) { std::memcpy(place, source + at, word); });
  }
  std::swap(*dense, copy.axes[1]);
  const StridedCopy::Axis columns = copy.axes[0];
  const StridedCopy::Axis rows = copy.axes[1];
  for_each_run(axes_of(copy).subspan(2), copy.from, copy.to, [=](Index at, std::byte* place) {
    cpu::with_simd([=](auto vector_bytes) {
      // Only AVX-512 mixes two wide vectors in one step.
      constexpr Index side = (vector_bytes == 64 && word >= 4 ? 64 : 16) / word;
      transpose<side, Word>(source + at, rows.from_step, place, columns.to_step, rows.count, columns.count);
    });
  });
}

// Copies runs of `Half` to twice `Half` bytes as two moves that overlap, which spares a call for each run.
template <Index Half>
void copy_short_runs(const StridedCopy& copy, const std::byte* source) {
  for_each_run(axes_of(copy), copy.from, copy.to, [source, last = copy.run - Half](Index at, std::byte* place) {
    std::memcpy(place, source + at, Half);
    std::memcpy(place + last, source + at + last, Half);
  });
}

}  // namespace

StridedCopy StridedCopy::of_values(Index from, std::byte* to, Index value_bytes, std::vector<Axis> axes) {
  StridedCopy copy{from, to, value_bytes};
  for (Axis& axis : axes) {
    if (axis.from_step >= 0) continue;
    copy.from += (axis.count - 1) * axis.from_step;
    copy.to += (axis.count - 1) * axis.to_step;
    axis = {axis.count, -axis.from_step, -axis.to_step};
  }
  std::ranges::stable_sort(axes, {}, &Axis::from_step);
  for (const Axis axis : axes) copy.repeat(axis);
  return copy;
}

void StridedCopy::repeat(Axis axis) {
  if (axis.count == 1) return;
  const Axis inner = axes.empty() ? Axis{run, 1, 1} : axes.back();
  if (axis.from_step == inner.count * inner.from_step && axis.to_step == inner.count * inner.to_step) {
    (axes.empty() ? run : axes.back().count) *= axis.count;
  } else {
    axes.push_back(axis);
  }
}

Index StridedCopy::bytes() const {
  Index bytes = run;
  for (const Axis& axis : axes) bytes *= axis.count;
  return bytes;
}

void StridedCopy::copy_from(const std::byte* source) const {
  switch (run) {
    case 1: return copy_words<std::uint8_t>(*this, source);
    case 2: return copy_words<std::uint16_t>(*this, source);
    case 4: return copy_words<std::uint32_t>(*this, source);
    case 8: return copy_words<std::uint64_t>(*this, source);
    default: break;
  }
  if (run == 3) return copy_short_runs<2>(*this, source);
  if (run > 4 && run < 8) return copy_short_runs<4>(*this, source);
  if (run > 8 && run <= 16) return copy_short_runs<8>(*this, source);
  if (run > 16 && run <= 32) return copy_short_runs<16>(*this, source);
  for_each_run(axes_of(*this), from, to,
               [source, bytes = run](Index at, std::byte* place) { std::memcpy(place, source + at, bytes); });
}

void StridedCopy::fetch_with(const Fetch& fetch) const {
  if (axes.empty()) return fetch(to, run, from);
  constexpr Index most_staged = Index{256} << 10;
  constexpr Index widest_gap = Index{8} << 10;  // reading through it costs as much as one more call
  const Index span = span_of(*this);
  if (span <= most_staged && span - bytes() <= (axes.back().count - 1) * widest_gap + bytes()) {
    thread_local std::vector<std::byte> staged(most_staged);
    fetch(staged.data(), span, from);
    return StridedCopy{0, to, run, axes}.copy_from(staged.data());
  }
  const Axis outer = axes.back();
  for (const auto& [first, count] :
       {std::pair{Index{0}, outer.count / 2}, std::pair{outer.count / 2, outer.count - outer.count / 2}}) {
    StridedCopy half{from + first * outer.from_step, to + first * outer.to_step, run, axes};
    half.axes.pop_back();
    half.repeat({count, outer.from_step, outer.to_step});
    half.fetch_with(fetch);
  }
}

void StridedCopy::fill_with(const std::byte* pattern, Index pattern_bytes) const {
  for_each_run(axes_of(*this), 0, to, [&](Index, std::byte* place) {
    if (pattern_bytes == 1) return void(std::memset(place, static_cast<int>(*pattern), run));
    std::memcpy(place, pattern, pattern_bytes);
    for (Index done = pattern_bytes; done < run; done *= 2)
      std::memcpy(place + done, place, std::min(done, run - done));
  });
}

}  // namespace shardrun
