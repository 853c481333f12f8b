// Rectangular parts of an array.
#pragma once

#include <span>

#include "core/region.hpp"

namespace shardrun {

inline constexpr Index most_array_axes = 32;  // as in HDF5

struct Box {
  Shape start;
  Shape count;
};

// The product of the lengths that a file claims, in floating point, where nothing overflows. Zeros count as ones.
inline long double claimed_count(const Shape& shape) {
  long double count = 1;
  for (const Index length : shape)
    count *= length < 0 ? infinity : static_cast<long double>(std::max<Index>(length, 1));
  return count;
}

// Calls visit(box, offset in the range) for the few boxes that make up a row-major range.
template <class Visit>
void for_each_box(std::span<const Index> extent, Range range, Visit visit) {
  for (Index done = 0; done < range.size();) {
    Box box{Shape(extent.size()), Shape(extent.size())};
    Index size = 1;
    bool growing = true;
    Index rest = range.begin + done;
    for (auto axis = std::ssize(extent) - 1; axis >= 0; --axis) {
      box.start[axis] = rest % extent[axis];
      box.count[axis] = growing ? std::min(extent[axis] - box.start[axis], (range.size() - done) / size) : 1;
      rest /= extent[axis];
      growing = growing && box.count[axis] == extent[axis];
      size *= box.count[axis];
    }
    visit(std::move(box), done);
    done += size;
  }
}

// Calls visit(box, offset among the columns) for the boxes that make up some columns of some rows.
template <class Visit>
void for_each_box(const Shape& shape, Range rows, Range columns, Visit visit) {
  for_each_box(std::span(shape).subspan(1), columns, [&](Box box, Index offset) {
    box.start.insert(box.start.begin(), rows.begin);
    box.count.insert(box.count.begin(), rows.size());
    visit(box, offset);
  });
}

// The steps along each axis of a row-major array without gaps, whose last axis has steps of `unit`.
inline Shape dense_strides(const Shape& shape, Index unit = 1) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), unit, std::multiplies());
  return strides;
}

}  // namespace shardrun
