// Rectangular parts of an array.
#pragma once

#include <span>

#include "core/region.hpp"

namespace shardrun {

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

}  // namespace shardrun
