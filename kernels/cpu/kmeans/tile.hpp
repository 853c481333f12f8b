// A few rows in the frame, rounded to float32 and turned so that a vector holds one column of several rows.
#pragma once

#include <utility>
#include <vector>

#include "kernels/buffer.hpp"
#include "kernels/cpu/kmeans/distances.hpp"

namespace shardrun::cpu {

class Tile {
 public:
  static constexpr int panel_rows = 16;
  static constexpr int most_rows = 4 * panel_rows;

  // Zero if even one panel would take too much memory.
  static Index capacity(Index columns) {
    return std::min<Index>(most_values / panel_rows / columns * panel_rows, most_rows);
  }

  void prepare(const View& rows, const Space& space);
  // Takes from 1 to capacity() of those rows. Copies of the last fill its panel.
  void load(std::span<const Row> chosen);

  // Names rows that will be needed soon. Scoring fetches them bit by bit, so that memory works while it computes.
  void expect(const View& rows) { expected_ = {rows.as<std::byte>(), static_cast<std::size_t>(rows.bytes())}; }
  // The start of a cache line to fetch for each column. Without expected rows, they are harmless ones.
  const std::byte* take_expected() {
    if (expected_.empty()) return values_.data();
    return std::exchange(expected_, expected_.subspan(std::min<std::size_t>(64 * columns(), expected_.size()))).data();
  }

  Index rows() const { return rows_; }
  Index columns() const { return source_.columns; }
  // The row's value in each later column lies panel_rows further on.
  float* start_of(Index row) const {
    return values_.data<float>() + row / panel_rows * panel_rows * columns() + row % panel_rows;
  }

 private:
  static constexpr Index most_values = 1 << 18;

  Buffer values_;
  View source_;
  std::span<const std::byte> expected_;
  Space space_;
  std::vector<float> float_center_;  // empty unless float32 arithmetic can apply the frame with one rounding
  Index rows_ = 0;
};

}  // namespace shardrun::cpu
