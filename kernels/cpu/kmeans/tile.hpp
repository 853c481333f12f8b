// A few rows in the frame, rounded to float32 and turned so that a vector holds one column of several rows.
#pragma once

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

  // Takes from 1 to capacity() rows. Copies of the last fill its panel.
  void load(const View& rows, const Space& space, std::span<const Row> chosen);

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  // The row's value in each later column lies panel_rows further on.
  float* start_of(Index row) const {
    return values_.data<float>() + row / panel_rows * panel_rows * columns_ + row % panel_rows;
  }

 private:
  static constexpr Index most_values = 1 << 18;

  Buffer values_;
  Index rows_ = 0;
  Index columns_ = 0;
};

}  // namespace shardrun::cpu
