// Numbers that lie in a file as one array, and so can be read without HDF5.
#pragma once

#include "core/region.hpp"
#include "kernels/types.hpp"
#include "storage/file.hpp"

namespace shardrun {

struct PlainArray {
  Index offset = 0;
  Type type = Type::f64;
  bool is_swapped = false;
  // Where other bytes lie between the values: the lengths of the axes, and the bytes from one index to the next.
  Shape extent;
  Shape strides;
  bool has_row_lengths = false;  // the four bytes before each row of a matrix repeat its length, and are checked

  // In this machine's byte order.
  void read(const File& opened, const Region& region, void* to) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(offset, type, is_swapped, extent, strides, has_row_lengths);
  }
};

void swap_bytes(void* data, Index count, Type type);

}  // namespace shardrun
