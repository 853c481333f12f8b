#include "kernels/cpu/cells/piece.hpp"

#include <utility>

#include "kernels/cells/add.hpp"
#include "kernels/cpu/simd.hpp"

namespace shardrun::cpu {

using namespace cells;

namespace {

template <class T>
void gather(const T* __restrict from, Index step, const std::uint32_t* __restrict listed, int count, T* __restrict to) {
  with_simd([=](auto) {
    if (listed != nullptr) {
      for (int i = 0; i < count; ++i) to[i] = from[listed[i] * step];
    } else if (step == 0) {
      std::fill_n(to, count, *from);
    } else {
      for (int i = 0; i < count; ++i) to[i] = from[i * step];
    }
  });
}

// Adds the digits of each term in `Limbs` limbs, from `top` down, to their planes. What lies below them goes to `rest`.
//
// Adding a large constant rounds a term to a multiple of the limb's unit, and leaves that multiple in the lowest bits.
template <int Limbs, bool HasRest>
void add_digits(const double* terms, double* rest, int count, int top, std::int64_t* top_plane, Index plane_step) {
  double rounders[Limbs];
  for (int j = 0; j < Limbs; ++j)
    rounders[j] = same_bits<double>(std::uint64_t{1075U + exponent_of_limb(top - j)} << 52 | 1ULL << 51);
#pragma GCC ivdep
  for (int i = 0; i < count; ++i) {
    double term = terms[i];
#pragma GCC unroll 4
    for (int j = 0; j < Limbs; ++j) {
      const double rounded = term + rounders[j];
      top_plane[i - j * plane_step] += same_bits<std::int64_t>(rounded) - same_bits<std::int64_t>(rounders[j]);
      term -= rounded - rounders[j];
    }
    if constexpr (HasRest) rest[i] = term;
  }
}

[[gnu::noinline]] void add_terms(const double* terms, double* rest, int count, LimbRange limbs,
                                 std::int64_t* first_plane, Index plane_step) {
  with_simd([=](auto) mutable {
    const auto plane = [&] { return first_plane + (limbs.size() - 1) * plane_step; };
    for (; limbs.size() > 3; limbs.end -= 3, terms = rest)
      add_digits<3, true>(terms, rest, count, limbs.end - 1, plane(), plane_step);
    if (limbs.size() == 3) add_digits<3, false>(terms, rest, count, limbs.end - 1, plane(), plane_step);
    if (limbs.size() == 2) add_digits<2, false>(terms, rest, count, limbs.end - 1, plane(), plane_step);
    if (limbs.size() == 1) add_digits<1, false>(terms, rest, count, limbs.end - 1, plane(), plane_step);
  });
}

template <int Size>
struct WordVector {
  using Type [[gnu::vector_size(8 * Size), gnu::aligned(8), gnu::may_alias]] = std::int64_t;
};

// One round of a transposition: exchanges the squares of `Side` words that lie off the diagonal.
template <int Side, class Vector, std::size_t... Lane>
void exchange_squares(Vector* rows, std::index_sequence<Lane...> lanes) {
  constexpr int size = sizeof...(Lane);
#pragma GCC unroll 8
  for (int row = 0; row < size; ++row) {
    if ((row & Side) != 0) continue;
    const Vector upper = rows[row];
    const Vector lower = rows[row + Side];
    rows[row] = __builtin_shufflevector(upper, lower, ((Lane & Side) != 0 ? size + Lane - Side : Lane)...);
    rows[row + Side] = __builtin_shufflevector(upper, lower, ((Lane & Side) != 0 ? size + Lane : Lane + Side)...);
  }
  if constexpr (Side > 1) exchange_squares<Side / 2>(rows, lanes);
}

// Scatters `Size` words of each cell, of which `used` have planes, as one vector. `count` is a multiple of Size.
template <int Size>
void scatter_words(std::int64_t* planes, Index plane_step, int used, int count, std::int64_t* words, Index cell_step,
                   const std::uint32_t* cells) {
  using Vector = WordVector<Size>::Type;
  for (int i = 0; i < count; i += Size) {
    Vector rows[Size];
#pragma GCC unroll 8
    for (int j = 0; j < Size; ++j) {
      auto* plane = reinterpret_cast<Vector*>(planes + j * plane_step + i);
      rows[j] = j < used ? *plane : Vector{};
      if (j < used) *plane = Vector{};
    }
    exchange_squares<Size / 2>(rows, std::make_index_sequence<Size>());
#pragma GCC unroll 8
    for (int j = 0; j < Size; ++j) *reinterpret_cast<Vector*>(words + cells[i + j] * cell_step) += rows[j];
  }
}

}  // namespace

template <class T>
void Piece::load_as(const T* __restrict values, Missing missing, const TileTerms& terms) {
  const int count = count_;
  const bool is_weighted = terms.wanted.is_weighted;
  if (!terms.has_missing && !terms.has_non_finite) {
    for (int i = 0; i < count; ++i) values_[i] = static_cast<double>(values[i]);
  } else {
    if (!is_weighted) std::fill_n(weights_, count, 1);
    for (int i = 0; i < count; ++i) {
      const auto value = static_cast<double>(values[i]);
      const bool lacks = missing.is(values[i]) | std::isnan(weights_[i]);
      counted_[0][i] = lacks ? 1 : 0;
      terms_[i] = lacks | is_finite(value) ? 0 : value * weights_[i];
      values_[i] = lacks | !is_finite(value) ? 0 : value;
      weights_[i] = lacks ? 0 : weights_[i];
    }
    for (int kind = 0; terms.has_non_finite && kind < 3; ++kind) {
      for (int i = 0; i < count; ++i) counted_[1 + kind][i] = (terms_[i] != 0) & (non_finite_class(terms_[i]) == kind);
    }
  }
  if (!terms.wanted.needs.extremes) return;
  for (int i = 0; i < count; ++i) {
    const auto keys = ExtremeKeys::of(values[i]);
    keys_[0][i] = keys.least;
    keys_[1][i] = keys.greatest;
  }
  if (!terms.has_missing) return;
  for (int i = 0; i < count; ++i) {
    const std::int64_t lacks = -counted_[0][i];
    for (auto& keys : keys_) keys[i] ^= (keys[i] ^ no_index) & lacks;
    positions_[i] ^= (positions_[i] ^ no_index) & lacks;
  }
}

void Piece::load(const View& values, const TileTerms& terms, const PieceSource& source) {
  const auto& [count, first, step, listed, weights, positions] = source;
  count_ = count;
  if (weights != nullptr) gather(weights + first.weight, step.weight, listed, count, weights_);
  if (positions != nullptr) {
    gather(positions + first.position, step.position, listed, count, positions_);
  } else if (terms.wanted.needs.positions) {
    for (int i = 0; i < count; ++i) positions_[i] = first.position + i * step.position;
  }
  with_kernel_type(values.type, [&]<class T>(T) {
    const T* own = values.as<T>() + source.first.value;
    if (source.listed != nullptr || source.step.value != 1) {
      T* gathered = new (gathered_) T[piece_size];
      gather(own, source.step.value, source.listed, count_, gathered);
      own = gathered;
    }
    with_simd([&, own](auto) { load_as(own, values.missing, terms); });
  });
}

void Piece::add_to(const CellBlock& planes, const TileTerms& terms, const CellFormat& digits) {
  const CellFormat& format = planes.format;
  with_simd([&, count = count_](auto) {
    const auto add_counts = [&](int word, auto count_of) {
      std::int64_t* __restrict plane = &planes.at(0, word);
      for (int i = 0; i < count; ++i) plane[i] += count_of(i);
    };
    if (digits.has_seen) add_counts(CellFormat::seen_word(), [](int) { return 1; });
    if (digits.has_missing) add_counts(format.missing_word(), [&](int i) { return counted_[0][i]; });
    for (int kind = 0; digits.has_non_finite && kind < 3; ++kind)
      add_counts(format.non_finite_word() + kind, [&](int i) { return counted_[1 + kind][i]; });
    terms.for_each([&](SumKind kind, auto term_of) {
      const LimbRange limbs = digits.sums[kind];
      if (limbs.size() == 0) return;
      const bool is_value = kind == values_sum && !terms.wanted.is_weighted;
      for (int i = 0; !is_value && i < count; ++i) terms_[i] = term_of(values_[i], weights_[i]);
      add_terms(is_value ? values_ : terms_, terms_, count, limbs, &planes.at(0, format.word_of(kind, limbs.first)),
                planes.word_step);
    });
  });
}

void Piece::offer_to(const CellBlock& planes) const {
  with_simd([&, count = count_](auto) {
    for (int side = 0; side < 2; ++side) {
      const std::int64_t* __restrict keys = keys_[side];
      std::int64_t* __restrict best = &planes.at(0, planes.format.least_word() + side);
      if (planes.format.has_positions) {
        std::int64_t* __restrict best_at = &planes.at(0, planes.format.least_at_word() + side);
        for (int i = 0; i < count; ++i) {
          const bool wins = (keys[i] < best[i]) | ((keys[i] == best[i]) & (positions_[i] < best_at[i]));
          best_at[i] ^= (best_at[i] ^ positions_[i]) & -std::int64_t{wins};
        }
      }
      for (int i = 0; i < count; ++i) best[i] = std::min(best[i], keys[i]);
    }
  });
}

void Piece::offer_to(const CellBlock& block, const std::uint32_t* cells) const {
  const CellBlock own = block;  // which no store can change
  for (int i = 0; i < count_; ++i) {
    for (int side = 0; side < 2; ++side) own.offer(cells[i], side, keys_[side][i], positions_[i]);
  }
}

void scatter(const CellBlock& planes, int count, const CellBlock& block, const std::uint32_t* cells) {
  const int words = block.format.least_word();
  const int in_vectors = block.word_step == 1 && block.cell_step % 4 == 0 ? count / 8 * 8 : 0;
  with_simd([&, planes, block]<int Bytes>(VectorBytes<Bytes>) {
    for (int word = 0; word < words && in_vectors > 0;) {
      const auto take = [&]<int Size>() {
        scatter_words<Size>(&planes.at(0, word), planes.word_step, words - word, in_vectors, block.words + word,
                            block.cell_step, cells);
        word += Size;
      };
      words - word > 4 ? take.template operator()<Bytes / 8>() : take.template operator()<std::min(Bytes / 8, 4)>();
    }
    for (int i = in_vectors; i < count; ++i) {
      for (int word = 0; word < words; ++word) block.at(cells[i], word) += std::exchange(planes.at(i, word), 0);
    }
  });
}

void collapse(const CellBlock& planes, int count, const CellBlock* block, Index cell) {
  const CellFormat& format = planes.format;
  with_simd([&, count](auto) {
    format.for_each_added_word(block == nullptr ? format : block->format, [&](int own, int word) {
      std::int64_t* __restrict plane = &planes.at(0, own);
      std::int64_t total = 0;
      for (int i = 0; i < count; ++i) total += std::exchange(plane[i], 0);
      if (block != nullptr) block->at(cell, word) += total;
    });
    for (int side = 0; format.has_extremes && side < 2; ++side) {
      std::int64_t* __restrict keys = &planes.at(0, format.least_word() + side);
      std::int64_t best = no_index;
      for (int i = 0; i < count; ++i) best = std::min(best, keys[i]);
      Index best_at = no_index;
      if (format.has_positions) {
        std::int64_t* __restrict positions = &planes.at(0, format.least_at_word() + side);
        for (int i = 0; i < count; ++i)
          best_at = std::min(best_at, std::exchange(positions[i], no_index) | (keys[i] == best ? 0 : no_index));
      }
      std::fill_n(keys, count, no_index);
      if (block != nullptr) block->offer(cell, side, best, best_at);
    }
  });
}

}  // namespace shardrun::cpu
