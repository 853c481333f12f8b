// What the k-means kernels work on, and the definition of distance that every label must honour.
#pragma once

#include "kernels/exact.hpp"
#include "kernels/view.hpp"

namespace shardrun {

using Label = std::int32_t;

// The label of a row with a missing value, and of every row before its first assignment.
inline constexpr Label no_label = -1;

// Moves values into the space where distances are taken.
struct Metric {
  double scale = 1;  // a power of two that keeps squares from overflowing or underflowing

  SHARDRUN_HD double place(double value) const { return value * scale; }
};

// One term of a distance. Terms are added left to right, and the build forbids contraction into FMA.
SHARDRUN_HD inline double add_squared_difference(double sum, double a, double b) { return sum + (a - b) * (a - b); }

struct Model {
  int k = 0;
  Index columns = 0;
  Metric metric;
  double* centroids = nullptr;  // k by columns

  template <class T>
  SHARDRUN_HD double distance(const T* row, Label label) const {
    const double* centroid = centroids + label * columns;
    double sum = 0;
    for (Index i = 0; i < columns; ++i)
      sum = add_squared_difference(sum, metric.place(row[i]), metric.place(centroid[i]));
    return sum;
  }
};

// The smallest and largest sizes among the finite values that are not zero, as keys that combine by minimum.
struct Magnitudes {
  std::int64_t least = no_index;
  std::int64_t greatest = no_index;

  bool empty() const { return least == no_index; }
  double smallest() const { return value_of_key<double>(least); }
  double largest() const { return value_of_key<double>(~greatest); }
};

// Exact fixed-point numbers as narrow as the data allows. The digits are short enough that adding every row of the
// input needs no carry, so a row that leaves a cluster can take back exactly what it brought.
struct FixedPoint {
  int lowest = 0;  // the weight of the first limb is 2^lowest
  int digit_bits = 0;
  int limbs = 0;

  // For up to `terms` multiples of 2^lowest, each below 2^top.
  static FixedPoint covering(int lowest, int top, Index terms) {
    const int digit_bits = 63 - bit_width(terms);
    return {lowest, digit_bits, static_cast<int>(ceil_div(std::max(top - lowest, 1), digit_bits))};
  }

  // Calls add(limb, digit) for each digit of the value that is not zero.
  template <class Add>
  SHARDRUN_HD void split(double value, Add add) const {
    const Binary binary = Binary::of(value);
    int shift = binary.exponent - lowest;
    std::uint64_t rest = binary.magnitude >> std::clamp(-shift, 0, 63);
    int limb = 0;
    for (shift = std::max(shift, 0); shift >= digit_bits; shift -= digit_bits) ++limb;
    for (; rest != 0; rest >>= digit_bits - shift, shift = 0, ++limb) {
      const auto digit = static_cast<std::int64_t>((rest << shift) & ((1ULL << digit_bits) - 1));
      if (digit != 0) add(limb, binary.negative ? -digit : digit);
    }
  }

  // The number whose limbs lie `stride` apart.
  SHARDRUN_HD Binary value(const std::int64_t* first, Index stride) const {
    ExactSum sum;
    for (int limb = 0; limb < limbs; ++limb)
      deposit(sum, Binary::of(first[limb * stride]).scaled(lowest + limb * digit_bits));
    return sum.value();
  }
};

// The members of each cluster, as int64 words that start at zero and combine by addition:
// the count of moved rows, k sizes, and then the sums by cluster, limb and column.
struct ClusterSums {
  std::int64_t* words = nullptr;
  int k = 0;
  Index columns = 0;
  FixedPoint format;

  SHARDRUN_HD Index words_per_cluster() const { return columns * format.limbs; }
  Index word_count() const { return 1 + k + k * words_per_cluster(); }
  SHARDRUN_HD std::int64_t* moved() const { return words; }
  SHARDRUN_HD std::int64_t* sizes() const { return words + 1; }
  SHARDRUN_HD std::int64_t* sums_of(Label label) const { return sizes() + k + label * words_per_cluster(); }
};

// Rows of float32 or float64 with their labels.
struct Batch {
  View rows;
  Label* labels = nullptr;
};

// A row that changed cluster, with the label that it had.
struct Move {
  std::int32_t row;
  Label from;
};

// The most rows that a Batch may have.
inline constexpr Index max_batch_rows = Index{1} << 30;

}  // namespace shardrun
