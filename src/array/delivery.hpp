// Brings stored values to their places in a tile: read, unpacked, converted and checked.
#pragma once

#include <functional>
#include <span>

#include "array/packing.hpp"
#include "core/region.hpp"
#include "core/strided_view.hpp"

namespace shardrun {

// The form that all of an input's values take.
struct Form {
  Type type = Type::f64;
  Missing missing;
  bool refuses_nan = false;
};

// The offset of the first value that the form refuses, or no_index.
Index first_refused(const Form& form, const void* values, Index count);

// Neighbouring columns, and the column of the StridedView at which they start.
struct ColumnRun {
  Range columns;
  Index place;
};

// Values in the order in which they are stored.
struct StoredMatrix {
  const Packing& packing;
  Index columns = 0;
  Index chunk_span = 0;                                      // the most columns from a chunk's first to its last
  std::function<void(const Region& region, void* to)> read;  // gives a rectangle, unpacked
  std::function<std::string(Index element)> describe;
};

// `runs` are in rising order of their first columns, and may overlap.
void deliver(const StoredMatrix& matrix, Range rows, std::span<const ColumnRun> runs, const Form& form,
             StridedView destination);

}  // namespace shardrun
