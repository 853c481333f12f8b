// Copies between arrays of different shapes and strides.
#pragma once

#include <boost/container/static_vector.hpp>
#include <functional>
#include <vector>

#include "kernels/portable.hpp"

namespace shardrun {

// Reading past a gap of this many bytes costs about as much as another read.
inline constexpr Index cheap_gap_bytes = 4096;
// Values that pass through a buffer go this many at a time, so that it stays in the cache.
inline constexpr Index piece_values = 1 << 15;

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

  // Runs along one axis.
  static StridedCopy of_runs(std::byte* to, Index run, Axis axis) {
    StridedCopy copy{0, to, run};
    copy.repeat(axis);
    return copy;
  }
  // Takes axes in any order and with steps of either sign, and goes through the source from front to back.
  static StridedCopy of_values(Index from, std::byte* to, Index value_bytes, std::vector<Axis> axes);

  // Adds an outer axis, or lengthens the last one where that is the same.
  void repeat(Axis axis);

  Index bytes() const;

  void copy_from(const std::byte* source) const;
  // For a source that is costly to call, such as a file or a GPU. Small gaps are fetched along with the runs.
  using Fetch = std::function<void(std::byte* to, Index bytes, Index from)>;
  void fetch_with(const Fetch& fetch) const;
  template <class File>
  void read_from(const File& file, Index offset) const {
    fetch_with([&file, offset](std::byte* place, Index count, Index at) { file.read(place, count, offset + at); });
  }
  // Each run must take a whole number of patterns.
  void fill_with(const std::byte* pattern, Index pattern_bytes) const;
};

}  // namespace shardrun
