// Copies between arrays of different shapes.
#pragma once

#include <boost/container/static_vector.hpp>

#include "storage/file.hpp"

namespace shardrun {

// Runs of bytes, repeated along any number of axes. All steps are in bytes.
struct StridedCopy {
  struct Axis {
    Index count = 1;
    Index from_step = 0;
    Index to_step = 0;
  };

  static constexpr int most_axes = 33;  // as many as HDF5 allows, and one within an element

  Index from = 0;  // where the first run starts in the source
  std::byte* to = nullptr;
  Index run = 0;
  boost::container::static_vector<Axis, most_axes> axes;  // the innermost first

  // Adds an outer axis, or lengthens the last one where that is the same.
  void repeat(Axis axis);

  Index bytes() const;

  void copy_from(const std::byte* source) const;
  void read_from(const File& file, Index offset) const;
  // Each run must take a whole number of patterns.
  void fill_with(const std::byte* pattern, Index pattern_bytes) const;
};

}  // namespace shardrun
