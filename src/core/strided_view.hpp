// A matrix in memory, with any steps between its rows and its columns.
#pragma once

#include "kernels/types.hpp"

namespace shardrun {

// Element (r, c) is at first + r * row_step + c * column_step. The steps count elements.
struct StridedView {
  std::byte* first;
  Index row_step;
  Index column_step;

  StridedView from(Index row, Index column, Type type) const {
    return {first + (row * row_step + column * column_step) * size_of(type), row_step, column_step};
  }
  StridedView transposed() const { return {first, column_step, row_step}; }
};

}  // namespace shardrun
