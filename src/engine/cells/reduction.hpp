// What a reduction reads, and how its values fall into the cells of the result.
#pragma once

#include "array/input.hpp"
#include "core/box.hpp"
#include "engine/cells/groups.hpp"

namespace shardrun::cells {

struct Reduction {
  const Input& data;
  std::vector<bool> is_reduced;  // for each axis of the data; true of all along which the key varies
  // These have the data's axes, each with the data's length or with length one.
  const Input* weights = nullptr;
  const Input* key = nullptr;
  std::shared_ptr<const Groups> groups;  // the key's distinct values, once they have been found

  // The lengths of the axes that are reduced, or of those that are kept.
  Shape lengths(bool reduced) const {
    Shape some;
    for (std::size_t axis = 0; axis < is_reduced.size(); ++axis) {
      if (is_reduced[axis] == reduced) some.push_back(data.shape()[axis]);
    }
    return some;
  }
  Index kept_count() const { return count_of(lengths(false)); }
  // How many values a cell has, or all the groups have together at one kept index.
  Index line_length() const { return count_of(lengths(true)); }
  Index group_count() const { return key == nullptr ? 1 : groups->size(); }
};

// The cells of a box are numbered in 31 bits.
inline constexpr Index most_box_cells = std::numeric_limits<std::int32_t>::max();

// The cells that are computed together: some groups, at some indices in the row-major order of the kept axes. They are
// numbered group by group.
struct CellBox {
  Range groups;
  Range kept;

  Index size() const { return groups.size() * kept.size(); }

  // Calls visit(region, first cell) for the places of some cells in a result that has `kept_count` cells a group.
  template <class Visit>
  void for_each_region(Range cells, Index kept_count, Visit visit) const {
    for_each_box(Shape{groups.size(), kept.size()}, cells, [&](const Box& box, Index offset) {
      const Index first = (groups.begin + box.start[0]) * kept_count + kept.begin + box.start[1];
      visit(Region{first, box.count[0], box.count[1], kept_count}, cells.begin + offset);
    });
  }
};

}  // namespace shardrun::cells
