// Finds stored values that come twice among joined data sets, through a link or a virtual data set.
#pragma once

#include "array/part.hpp"

namespace shardrun {

class RepeatedRows {
 public:
  explicit RepeatedRows(const PackedList<Part>& parts) : parts_(parts) {}

  void add(const Part& part, Index number);
  // Throws if two of the parts that were added share values. To name one file twice is taken as meant.
  void require_none();

 private:
  const PackedList<Part>& parts_;
  // A hash of a stored array's identity, and the number of a part that takes values from it.
  std::vector<std::pair<std::size_t, Index>> uses_;
};

}  // namespace shardrun
