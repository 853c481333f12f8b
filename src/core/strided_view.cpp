#include "core/strided_view.hpp"

#include <utility>

#include "kernels/cpu/simd.hpp"

namespace shardrun {
namespace {

// Transposes a square in registers. Interleaving the upper and lower halves moves one bit of each
// index from the row to the column.
template <class Word, std::size_t... Lane>
void transpose_square(const Word* from, Index from_step, Word* to, Index to_step,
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

// In loops along the longer side.
template <class Word>
void copy_words(const Word* from, Index from_step, Word* to, StridedView steps, Index rows, Index columns) {
  if (columns < std::min<Index>(rows, 16)) {
    for (Index column = 0; column < columns; ++column) {
      for (Index row = 0; row < rows; ++row)
        to[row * steps.row_step + column * steps.column_step] = from[row * from_step + column];
    }
    return;
  }
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column)
      to[row * steps.row_step + column * steps.column_step] = from[row * from_step + column];
  }
}

// In squares of `Side`, then smaller ones for what is left.
template <Index Side, class Word>
void transpose(const Word* from, Index from_step, Word* to, Index to_step, Index rows, Index columns) {
  if constexpr (Side * sizeof(Word) < 16) {
    copy_words(from, from_step, to, {nullptr, 1, to_step}, rows, columns);
  } else {
    constexpr Index columns_ahead = 16;
    const Index whole_rows = rows / Side * Side;
    const Index whole_columns = columns / Side * Side;
    for (Index column = 0; whole_rows > 0 && column < whole_columns; column += Side) {
      // The processor does not foresee writes that are so far apart.
      for (Index next = column + columns_ahead; next < std::min(column + columns_ahead + Side, columns); ++next) {
        __builtin_prefetch(to + next * to_step, 1);
        __builtin_prefetch(to + next * to_step + whole_rows - 1, 1);
      }
      for (Index row = 0; row < whole_rows; row += Side)
        transpose_square(from + row * from_step + column, from_step, to + column * to_step + row, to_step,
                         std::make_index_sequence<Side>());
    }
    transpose<Side / 2>(from + whole_rows * from_step, from_step, to + whole_rows, to_step, rows - whole_rows, columns);
    transpose<Side / 2>(from + whole_columns, from_step, to + whole_columns * to_step, to_step, whole_rows,
                        columns - whole_columns);
  }
}

}  // namespace

void copy_matrix(StridedView from, StridedView to, Index rows, Index columns, Type type) {
  with_type(type, [&]<class T>(T) {
    const auto* source = reinterpret_cast<const Bits<T>*>(from.first);
    auto* target = reinterpret_cast<Bits<T>*>(to.first);
    if (to.row_step != 1) return copy_words(source, from.row_step, target, to, rows, columns);
    cpu::with_simd([&](auto vector_bytes) {
      // Only AVX-512 mixes two wide vectors in one step.
      constexpr Index side = (vector_bytes == 64 && sizeof(T) >= 4 ? 64 : 16) / sizeof(T);
      transpose<side>(source, from.row_step, target, to.column_step, rows, columns);
    });
  });
}

}  // namespace shardrun
