// Rows and centroids in the frame, in the compact form that a search compares.
//
// A code is a vector of 8-bit integers times a step of its own. Products of such integers are exact, so tensor cores,
// VNNI and plain loops agree to the bit. Where eight bits are too few, a precise code holds float32 values instead.
#pragma once

#include "kernels/kmeans/model.hpp"

namespace shardrun {

// Coded values are clamped to this, which keeps the third moments of a batch within float32.
inline constexpr float max_coded_value = 0x1p24F;
inline constexpr float least_code_step = 0x1p-20F;
// The squared norm of a place that holds no centroid. It is beyond any real distance.
inline constexpr float vacant_norm = 0x1p100F;

struct Coding {
  // Narrow rows have many clusters along each column, and float32 costs them little.
  static constexpr Index most_narrow_columns = 16;
  // The products of wider rows could overflow 32 bits.
  static constexpr Index most_int8_columns = 1 << 16;

  Index columns = 0;
  Index width = 0;  // the columns, and zeros that fill the last vector
  bool is_precise = false;

  static Coding int8(Index columns) { return {columns, round_up(columns, 32), false}; }
  static Coding precise(Index columns) {
    return {columns, round_up(columns, columns <= most_narrow_columns ? 4 : 32), true};
  }
  static Coding usual(Index columns) {
    return columns <= most_narrow_columns || columns > most_int8_columns ? precise(columns) : int8(columns);
  }

  SHARDRUN_HD Index value_bytes() const { return is_precise ? 4 * width : width; }
  Index row_bytes() const { return value_bytes() + 16; }
};

// A precise code has a step of 1 and a norm of 0.
struct alignas(8) CodeScale {
  float step;
  float norm;  // squared
};

struct Codes {
  Coding coding;
  Index count = 0;
  std::byte* values = nullptr;
  CodeScale* scales = nullptr;
  float* weights = nullptr;  // zero for a row with a missing value
  float* errors = nullptr;   // at least the distance from the code to the vector, where a proof needs it

  // In count * coding.row_bytes() of memory.
  static Codes at(std::byte* memory, Coding coding, Index count) { return at(memory, coding, count, count); }

  // With the values of only the first `filled`.
  static Codes at(std::byte* memory, Coding coding, Index count, Index filled) {
    auto* scales = reinterpret_cast<CodeScale*>(memory + filled * coding.value_bytes());
    auto* weights = reinterpret_cast<float*>(scales + count);
    return {coding, count, memory, scales, weights, weights + count};
  }

  Codes slice(Index first, Index rows) const {
    return {coding, rows, values + first * coding.value_bytes(), scales + first, weights + first, errors + first};
  }

  template <class T>
  SHARDRUN_HD T* row(Index number) const {
    return reinterpret_cast<T*>(values) + number * coding.width;
  }
};

// Calls visit(T{}) with the type of a code's values.
template <class Visit>
void with_code_type(Coding coding, Visit visit) {
  coding.is_precise ? visit(float{}) : visit(std::int8_t{});
}

// Precise centroids are read in groups of this many, and 8-bit ones in whole cells.
inline constexpr int precise_group = 8;

// Centroids are searched a cell at a time. A cell has this many places, of which the last may be vacant.
inline constexpr int cell_places = 256;
inline constexpr int half_cell = cell_places / 2;

// The squared distance between two 8-bit codes, for floats and for vectors of them. Training depends on these bits.
template <class Row, class Centroid>
SHARDRUN_HD Row code_distance(Row product, Row twice_row_step, Row row_norm, Centroid step, Centroid norm) {
  return (row_norm + norm) - twice_row_step * (product * step);
}

// A rank is the bits of a squared distance without the sign, so ranks order as integers. In a BestTwo, the place
// within the cell takes the lowest byte.
inline constexpr int rank_bits = 0x7fffffff;
inline constexpr int rank_bits_above_place = rank_bits - (cell_places - 1);
inline constexpr int least_vacant_rank = (127 + 99) << 23;

// The leading bits of a rank, which are enough to choose cells by.
using ShortRank = std::uint16_t;
inline constexpr int short_rank_shift = 15;

// Where 8-bit codes meet many cells, the second best comes from another class than the best, which halves the
// comparisons. A class is the places of one run that are equal modulo 8.
inline constexpr int class_run = 64;
inline constexpr int classes_a_run = 8;

struct alignas(8) BestTwo {
  int best;
  int second;
};

}  // namespace shardrun
