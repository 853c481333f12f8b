// Brings some values of a part to their places in a tile: read, unpacked, converted and checked.
#pragma once

#include <span>

#include "array/stack.hpp"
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

// `runs` are in rising order of their first columns, and may overlap.
void deliver(const OpenPart& open, Range rows, std::span<const ColumnRun> runs, const Form& form,
             StridedView destination);

}  // namespace shardrun
