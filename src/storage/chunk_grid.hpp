// How an array is cut into chunks, which are numbered in row-major order.
#pragma once

#include "core/box.hpp"
#include "core/strided_copy.hpp"

namespace shardrun {

struct ChunkGrid {
  Shape extent;  // of the array, which has at least one axis
  Shape shape;   // of one chunk

  Index along(std::size_t axis) const { return ceil_div(extent[axis], shape[axis]); }
  // The chunks that one row crosses.
  Index per_layer() const;
  Index count() const { return along(0) * per_layer(); }
  // The columns from a chunk's first to its last.
  Index span() const;

  // The part of a chunk that lies within the array.
  Box box_of(Index chunk) const;
  // no_index outside the array.
  Index chunk_at(const Shape& place) const;

  // The same grid with one more axis, for the values of an element.
  ChunkGrid of_values(Index values) const;

  // For a grid of values: calls visit(chunk, block) with the blocks that copy `region` to `to`, from chunks whose
  // elements lie `element_bytes` apart.
  void for_each_block(const Region& region, std::byte* to, Index value_bytes, Index element_bytes,
                      const std::function<void(Index, const StridedCopy&)>& visit) const;
};

}  // namespace shardrun
